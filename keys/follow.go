package keys

import (
	"context"
	"slices"
	"time"
	"unique"

	"github.com/plangate/plangate/books"
)

const (
	// queryTimeout bounds each read of a poll.
	queryTimeout = 2 * time.Second
	// rowsPerRead and idsPerRead keep one read to some milliseconds.
	rowsPerRead = 500
	idsPerRead  = 10_000
)

// progress is how far a replica has read the books. Only the poll in progress uses it.
type progress struct {
	started bool
	// change is the number up to which all changes are applied.
	change int64
	// Of what the books had at the start, the replica has the accounts whose
	// Changed is up to accountsLoaded, and the IDs up to idsLoaded.
	accountsLoaded int64
	idsLoaded      string
}

// poll applies the changes since the last poll. On a replica that is starting it then
// loads some of what came before, so that a revocation does not wait for all of that.
func (m *managed) poll(ctx context.Context) error {
	p := &m.progress
	latest, err := withTimeout(ctx, m.books.LatestChange)
	if err != nil {
		return err
	}
	wentBack := latest < p.change
	if !p.started || wentBack {
		m.startAt(latest)
	}
	for after := p.change; after < latest && err == nil; {
		after, err = m.applyKeys(ctx, after, latest)
	}
	for after := p.change; after < latest && err == nil; {
		after, err = m.applyAccounts(ctx, after, latest)
	}
	if err != nil {
		return err
	}
	p.change = latest

	for began := time.Now(); err == nil && !m.hasAllIDs && time.Since(began) < pollEvery/2; {
		err = m.loadMore(ctx)
	}
	return err
}

func withTimeout[T any](ctx context.Context, read func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	return read(ctx)
}

// apply makes a change to what the replica knows. Every grant is then worked out anew.
func (m *managed) apply(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
	m.cache.epoch.Add(1)
}

// startAt forgets what the books had before, and follows them from one change on.
func (m *managed) startAt(change int64) {
	m.apply(func() {
		if m.progress.started {
			m.cache.known.InvalidateAll()
			m.keysByAccount.InvalidateAll()
		}
		m.ids = new(idSet)
		m.accounts = map[string]unique.Handle[books.Account]{}
		m.hasAllIDs = false
		m.hasAllAccounts = false
		m.keyChanges++
	})
	m.progress = progress{started: true, change: change}
}

// loadMore reads the next part of the accounts, and after those of the IDs.
func (m *managed) loadMore(ctx context.Context) error {
	p := &m.progress
	if !m.hasAllAccounts {
		loaded, err := m.applyAccounts(ctx, p.accountsLoaded, p.change)
		if err != nil {
			return err
		}
		p.accountsLoaded = loaded
		m.apply(func() { m.hasAllAccounts = loaded == p.change })
		return nil
	}
	ids, err := withTimeout(ctx, func(ctx context.Context) ([]string, error) { return m.books.KeyIDs(ctx, p.idsLoaded, idsPerRead) })
	if err != nil {
		return err
	}
	m.apply(func() {
		for _, id := range ids {
			m.ids.add(id)
			p.idsLoaded = id
		}
		m.hasAllIDs = len(ids) < idsPerRead
	})
	return nil
}

// applyKeys applies the first of the changes to keys in some range, and returns the number that it has reached.
func (m *managed) applyKeys(ctx context.Context, after, last int64) (reached int64, err error) {
	rows, err := withTimeout(ctx, func(ctx context.Context) ([]books.Key, error) {
		return m.books.ChangedKeys(ctx, after, last, rowsPerRead)
	})
	if len(rows) == 0 {
		return last, err
	}
	var remembered []string
	m.apply(func() {
		for _, row := range rows {
			m.ids.add(row.ID)
			key := managedKeyOf(row)
			_, isInUse := m.cache.known.GetIfPresent(key.sum)
			if isInUse {
				m.cache.known.Set(key.sum, key.entry)
			}
			_, isRemembered := m.keysByAccount.GetIfPresent(row.Account)
			if isRemembered {
				remembered = append(remembered, row.Account)
			}
		}
		m.keyChanges++
	})
	return rows[len(rows)-1].Changed, m.refreshKeysOf(ctx, remembered)
}

// applyAccounts is applyKeys for accounts. It also reads the keys of new parents, which may take their plans from them.
func (m *managed) applyAccounts(ctx context.Context, after, last int64) (reached int64, err error) {
	rows, err := withTimeout(ctx, func(ctx context.Context) ([]books.Account, error) {
		return m.books.ChangedAccounts(ctx, after, last, rowsPerRead)
	})
	if len(rows) == 0 {
		return last, err
	}
	var newParents []string
	for _, row := range rows {
		_, isRemembered := m.keysByAccount.GetIfPresent(row.Parent)
		if row.Parent != "" && !isRemembered {
			newParents = append(newParents, row.Parent)
		}
	}
	err = m.refreshKeysOf(ctx, newParents)
	if err != nil {
		return 0, err
	}
	m.apply(func() {
		for _, row := range rows {
			name := row.Name
			row.Name = ""
			row.Changed = 0
			m.accounts[name] = unique.Make(row)
		}
	})
	return rows[len(rows)-1].Changed, nil
}

func (m *managed) refreshKeysOf(ctx context.Context, accounts []string) error {
	slices.Sort(accounts)
	for _, account := range slices.Compact(accounts) {
		keys, err := m.readKeysOf(ctx, account)
		if err != nil {
			return err
		}
		m.apply(func() { m.keysByAccount.Set(account, keys) })
	}
	return nil
}
