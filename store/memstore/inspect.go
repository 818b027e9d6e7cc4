package memstore

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/btree"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

// index has the names that a store.Lister lists. Its lock is taken after a shard's.
type index struct {
	mu          sync.Mutex
	names, bans btree.Set[string]
}

// set adds a name to one of the index's lists, or removes it.
func (x *index) set(list *btree.Set[string], name string, listed bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if listed {
		list.Insert(name)
	} else {
		list.Delete(name)
	}
}

func (x *index) page(list *btree.Set[string], prefix, after string, limit int) []string {
	x.mu.Lock()
	defer x.mu.Unlock()
	return firstMembers(list, max(prefix, after+"\x00"), prefix+"\xff", limit)
}

// Names implements store.Lister.
func (s *Store) Names(_ context.Context, prefix, after string, limit int) ([]string, error) {
	return s.records.index.page(&s.records.index.names, prefix, after, limit), nil
}

// Banned implements store.Lister.
func (s *Store) Banned(_ context.Context, prefix, after string, limit int) ([]string, error) {
	now := s.clock().UnixMilli()
	var banned []string
	// The index has a ban that has ended until its shard is next swept.
	for len(banned) < limit {
		names := s.records.index.page(&s.records.index.bans, prefix, after, limit-len(banned))
		if len(names) == 0 {
			break
		}
		for _, name := range names {
			if ledger.BannedUntil(s.read(name)) > now {
				banned = append(banned, name)
			}
		}
		after = names[len(names)-1]
	}
	return banned, nil
}

// Read implements store.Lister.
func (s *Store) Read(_ context.Context, names []string) ([][]byte, error) {
	records := make([][]byte, len(names))
	for i, name := range names {
		records[i] = s.read(name)
	}
	return records, nil
}

func (s *Store) read(name string) []byte {
	locked := s.records.shardOf(name)
	s.lock(locked)
	defer s.unlock(locked)
	return s.records.Get(store.Key{Name: name})
}

// Each implements store.Inspector. It holds no lock while it visits.
func (s *Store) Each(_ context.Context, prefix, infix string, visit func(name string, data []byte) error) error {
	for i := range s.records.shards {
		for _, record := range s.records.shards[i].matching(prefix, infix) {
			err := visit(record.Name, record.Data)
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *shard) matching(prefix, infix string) (records []store.Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, it := range s.items {
		if rest, ok := strings.CutPrefix(name, prefix); ok && strings.Contains(rest, infix) {
			records = append(records, store.Record{Name: name, Data: it.data})
		}
	}
	return records
}

// Amend implements store.Inspector.
func (s *Store) Amend(_ context.Context, key store.Key, change store.Amendment) error {
	locked := s.records.shardOf(key.Name)
	now := s.lock(locked)
	defer s.unlock(locked)
	return ledger.Amend(&s.records, now, key, change)
}

// Now implements store.Inspector.
func (s *Store) Now(context.Context) (time.Time, error) { return s.clock(), nil }
