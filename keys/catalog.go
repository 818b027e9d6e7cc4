package keys

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"
	"unique"
)

// catalogTimeout bounds reading the whole vault.
const catalogTimeout = 5 * time.Minute

// catalog has every managed key and account in order, for operators to search.
// A replica reads it from the vault when it is first asked, and after that reads
// only what the log says has changed. So a listing is always current.
type catalog struct {
	mu     sync.Mutex
	loaded bool
	// position is the log's, as of the last refresh.
	position string

	keysByID   map[string]*listedKey
	hasAccount map[string]bool
	// keys and accounts are sorted, unless hasGrown is set.
	keys     []*listedKey
	accounts []foldedName
	hasGrown bool
}

// foldedName is a name with its lower-case form, by which it is sorted and searched.
type foldedName struct{ name, folded string }

func fold(name string) foldedName { return foldedName{name: name, folded: strings.ToLower(name)} }

func compareNames(a, b foldedName) int {
	return cmp.Or(strings.Compare(a.folded, b.folded), strings.Compare(a.name, b.name))
}

// listedKey is the part of a Record that keys are filtered and sorted by.
type listedKey struct {
	id      string
	account foldedName
	// label is the key's name in lower case.
	label   string
	plan    unique.Handle[string]
	created Text
	expires time.Time
	revoked bool
}

func byAccount(a, b *listedKey) int {
	return cmp.Or(compareNames(a.account, b.account), cmp.Compare(a.created, b.created), strings.Compare(a.id, b.id))
}

func newestFirst(a, b *listedKey) int {
	return cmp.Or(cmp.Compare(b.created, a.created), strings.Compare(a.id, b.id))
}

// withCatalog calls read with the catalog as of now. It is empty on a store with no vault.
func (m *mirror) withCatalog(ctx context.Context, read func(*catalog)) error {
	c := &m.catalog
	c.mu.Lock()
	defer c.mu.Unlock()
	if m.vault != nil {
		// A client that gives up must not make the next one start again.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), catalogTimeout)
		defer cancel()
		err := c.refresh(ctx, m)
		if err != nil {
			return err
		}
	}
	if c.hasGrown {
		slices.SortFunc(c.keys, byAccount)
		slices.SortFunc(c.accounts, compareNames)
		c.hasGrown = false
	}
	read(c)
	return nil
}

func (c *catalog) refresh(ctx context.Context, m *mirror) error {
	if !c.loaded {
		c.position = m.history.now().position
	}
	log, err := m.vault.Events(ctx, m.namespace, c.position)
	if err != nil {
		return err
	}
	if !c.loaded || hidesChanges(log) {
		err = c.readAll(ctx, m)
	} else {
		err = c.readChanged(ctx, m, log.List)
	}
	if err != nil {
		return err
	}
	c.position = log.Position
	return nil
}

func (c *catalog) readAll(ctx context.Context, m *mirror) error {
	c.loaded = false
	c.keysByID = map[string]*listedKey{}
	c.hasAccount = map[string]bool{}
	c.keys = nil
	c.accounts = nil
	err := m.eachEntry(ctx, func(name, text string) { c.learn(name, text) })
	c.loaded = err == nil
	return err
}

func (c *catalog) readChanged(ctx context.Context, m *mirror, events []string) error {
	var names []string
	for _, event := range events {
		added, changed := namesIn(event)
		names = append(names, added...)
		names = append(names, changed...)
	}
	for len(names) > 0 {
		batch := names[:min(len(names), readBatch)]
		names = names[len(batch):]
		texts, err := m.vault.Entries(ctx, m.namespace, batch...)
		if err != nil {
			return err
		}
		for i, name := range batch {
			// The successor of a rotated key has no event of its own.
			successor := c.learn(name, texts[i])
			if successor != "" && c.keysByID[successor] == nil {
				names = append(names, successor)
			}
		}
	}
	return nil
}

// learn takes on one entry of the vault. For a rotated key it returns the successor's ID.
func (c *catalog) learn(name, text string) (successor string) {
	account, isAccount := strings.CutPrefix(name, accountEntry)
	if isAccount {
		c.addAccount(account)
	}
	if !IsID(name) {
		return ""
	}
	record, err := parseRecord(name, text)
	if err != nil {
		return ""
	}
	key := c.keysByID[name]
	if key == nil {
		key = &listedKey{id: name, account: fold(string(record.Account)), created: record.Created}
		c.keysByID[name] = key
		c.keys = append(c.keys, key)
		c.hasGrown = true
		c.addAccount(key.account.name)
	}
	key.label = strings.ToLower(string(record.Name))
	key.plan = unique.Make(string(record.Plan))
	key.expires, _ = record.Expires.time("expires") // It was checked before it was stored.
	key.revoked = record.Revoked != ""
	return string(record.Successor)
}

func (c *catalog) addAccount(account string) {
	if c.hasAccount[account] {
		return
	}
	c.hasAccount[account] = true
	c.accounts = append(c.accounts, fold(account))
	c.hasGrown = true
}
