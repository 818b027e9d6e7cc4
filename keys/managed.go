package keys

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
	"unique"

	"golang.org/x/time/rate"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/internal/bounded"
)

const (
	// A replica reads spareReadsPerSecond keys that it has not heard of, after the first maxSpareReads.
	spareReadsPerSecond = 8
	maxSpareReads       = 50
	// maxAccountsWithKeys bounds the accounts whose managed keys a replica remembers.
	maxAccountsWithKeys = 50_000
	// newestKeys is how many of an account's managed keys stand for it.
	newestKeys = 50
)

// managed is what a replica knows of the keys and accounts in the books. It has every
// key's ID, so that a guess needs no read, and every account's row, so that a static
// or looked-up key needs none. It reads a managed key at its first use. After that,
// each change arrives by a poll: see follow.go.
type managed struct {
	// books is nil if they cannot have keys.
	books *books.Books
	cache *cache
	// keysByAccount has the newest keys of parents, and of accounts that were asked for by name.
	keysByAccount bounded.Cache[string, []keyFacts]
	// spareReads are for keys that another replica may have made since the last poll.
	spareReads *rate.Limiter
	polls      pacer
	progress   progress

	mu  sync.RWMutex
	ids *idSet
	// accounts has each row without its Name and Changed, so that those which say the same share their memory.
	accounts map[string]unique.Handle[books.Account]
	// hasAllIDs and hasAllAccounts are false while the replica starts.
	hasAllIDs, hasAllAccounts bool
	// keyChanges counts the times that changes to keys were applied. It is 0 before the first poll.
	keyChanges uint64
}

func newManaged(b *books.Books, c *cache) *managed {
	m := &managed{
		cache:         c,
		keysByAccount: bounded.NewCache[string, []keyFacts](maxAccountsWithKeys),
		spareReads:    rate.NewLimiter(spareReadsPerSecond, maxSpareReads),
		ids:           new(idSet),
	}
	if b.CheckLasting() != nil {
		m.hasAllIDs = true
		m.hasAllAccounts = true
		return m
	}
	m.books = b
	m.polls.init(m.poll)
	return m
}

// hasKey reports whether a managed key is known to have an ID.
func (m *managed) hasKey(id string) bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.ids.has(id)
}

// lacksKey reports whether no managed key had an ID at the last poll.
func (m *managed) lacksKey(id string) bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.hasAllIDs && !m.ids.has(id)
}

// isEmpty reports whether there was no managed key at the last poll.
func (m *managed) isEmpty() bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.hasAllIDs && m.ids.count == 0
}

var errBehind = errors.New("the books have not answered lately")

// checkCurrent fails unless this replica lacks at most the changes of the last moments.
func (m *managed) checkCurrent(ctx context.Context) error {
	m.polls.pollIfUnwatched(ctx)
	if m.books == nil || m.polls.failure() != nil || m.polls.isRecent() {
		return m.polls.failure()
	}
	return errBehind
}

// readAndKeep returns what read finds in the books, and passes it to keep. It reads again
// if a poll has applied changes meanwhile, as those may be newer. While the books are
// known to be down, it fails at once.
func readAndKeep[T any](m *managed, read func() (T, error), keep func(T)) (found T, err error) {
	err = m.polls.failure()
	for isOutdated := true; err == nil && isOutdated; {
		m.mu.RLock()
		before := m.keyChanges
		m.mu.RUnlock()
		found, err = read()
		m.mu.RLock()
		isOutdated = m.keyChanges != before
		isFollowed := before > 0
		if err == nil && !isOutdated && isFollowed {
			keep(found)
		}
		m.mu.RUnlock()
	}
	return found, err
}

// managedKey is a managed key's entry, and its digest.
type managedKey struct {
	*entry
	sum digest
}

// readKey reads and caches the key with an ID. It returns no entry if there is no such
// key, or if that is likely and guesses have used up the spare reads.
func (m *managed) readKey(ctx context.Context, id string) (managedKey, error) {
	if m.books == nil || m.lacksKey(id) && !m.spareReads.Allow() {
		return managedKey{}, nil
	}
	read := func() (managedKey, error) {
		rows, err := m.books.Keys(ctx, id)
		if len(rows) == 0 {
			return managedKey{}, err
		}
		return managedKeyOf(rows[0]), nil
	}
	return readAndKeep(m, read, func(key managedKey) {
		if key.entry != nil {
			m.cache.known.Set(key.sum, key.entry)
		}
	})
}

// awaitOthers waits for the other replicas to poll, if guesses are using up the spare
// reads. They are then likely to know a new key only after that.
func (m *managed) awaitOthers() {
	if m.spareReads.Tokens() < maxSpareReads/2 {
		time.Sleep(2 * pollEvery)
	}
}

// keysOf returns what an account's newest keys give it, newest first. They have no IDs.
func (m *managed) keysOf(ctx context.Context, account string) ([]keyFacts, error) {
	m.polls.pollIfUnwatched(ctx)
	keys, isKnown := m.keysByAccount.GetIfPresent(account)
	if isKnown || m.books == nil {
		return keys, nil
	}
	keys, err := readAndKeep(m,
		func() ([]keyFacts, error) { return m.readKeysOf(ctx, account) },
		func(keys []keyFacts) { m.keysByAccount.Set(account, keys) })
	if err != nil && m.isEmpty() {
		return nil, nil
	}
	return keys, err
}

func (m *managed) readKeysOf(ctx context.Context, account string) ([]keyFacts, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	rows, err := m.books.NewestKeys(ctx, account, newestKeys)
	var keys []keyFacts
	for _, row := range rows {
		whole := factsOf(row)
		key := keyFacts{plan: whole.plan, own: whole.own, expires: whole.expires, revoked: whole.revoked}
		if !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys, err
}

// hasRecord reports whether an account is known to have been changed.
func (m *managed) hasRecord(name string) bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	_, found := m.accounts[name]
	return found
}

// account returns an account's row. Only a replica that is starting asks the books, and can fail.
func (m *managed) account(ctx context.Context, name string) (books.Account, error) {
	m.mu.RLock()
	shared, hasRecord := m.accounts[name]
	hasAll := m.hasAllAccounts
	m.mu.RUnlock()
	if hasRecord {
		row := shared.Value()
		row.Name = name
		return row, nil
	}
	if hasAll {
		return books.Account{Name: name}, nil
	}
	err := m.polls.failure()
	if err != nil {
		return books.Account{Name: name}, err
	}
	ctx, cancel := context.WithTimeout(ctx, findTimeout/2)
	defer cancel()
	return m.books.Account(ctx, name)
}
