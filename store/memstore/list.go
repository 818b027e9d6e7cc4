package memstore

import (
	"context"
	"fmt"
	"hash/maphash"
	"strings"
	"sync"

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

// ScanRecords implements store.Lister. A page is one shard, whatever its size. A cursor
// names this Store, as no other has its records in the same shards.
func (s *Store) ScanRecords(_ context.Context, prefix, cursor string, _ int) ([]store.Record, string, error) {
	own := maphash.String(s.records.seed, "")
	shard, from := 0, own
	if cursor != "" {
		_, err := fmt.Sscan(cursor, &shard, &from)
		if err != nil || shard < 0 || shard >= shardCount {
			return nil, "", store.ErrBadCursor
		}
	}
	if from != own {
		return nil, "", store.ErrCursorLost
	}
	next := ""
	if shard+1 < shardCount {
		next = fmt.Sprint(shard+1, own)
	}
	return s.records.shards[shard].matching(prefix), next, nil
}

func (s *shard) matching(prefix string) (records []store.Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, it := range s.items {
		if strings.HasPrefix(name, prefix) {
			records = append(records, store.Record{Name: name, Data: it.data})
		}
	}
	return records
}

// LoadRecords implements store.Lister.
func (s *Store) LoadRecords(_ context.Context, records []store.Record) error {
	const everyShard = ^shardSet(0)
	now := s.lock(everyShard)
	defer s.unlock(everyShard)
	return ledger.Load(&s.records, now, records)
}
