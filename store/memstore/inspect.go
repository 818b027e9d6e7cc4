package memstore

import (
	"context"
	"strings"
	"time"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

// Each implements store.Inspector. It holds no lock while it visits.
func (s *Store) Each(_ context.Context, prefix, infix string, visit func(name string, data []byte) error) error {
	for i := range s.shards.all {
		for _, it := range s.shards.all[i].matching(prefix, infix) {
			if err := visit(it.key.Name, it.data); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *shard) matching(prefix, infix string) (copies []item) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, it := range s.items {
		if rest, ok := strings.CutPrefix(name, prefix); ok && strings.Contains(rest, infix) {
			copies = append(copies, *it)
		}
	}
	return copies
}

// Amend implements store.Inspector.
func (s *Store) Amend(_ context.Context, key store.Key, change store.Amendment) error {
	locked, now := s.lock(store.Txn{Charges: []store.Charge{{Record: key}}})
	defer s.unlock(locked)
	return ledger.Amend(&s.shards, now, key, change)
}

// Now implements store.Inspector.
func (s *Store) Now(context.Context) (time.Time, error) { return s.clock(), nil }
