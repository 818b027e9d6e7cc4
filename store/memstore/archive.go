package memstore

import (
	"cmp"
	"context"
	"hash/maphash"
	"strconv"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

// ScanRecords implements store.Archiver. A page is one shard, whatever its size.
func (s *Store) ScanRecords(_ context.Context, namespace, cursor string, _ int) ([]store.Record, string, error) {
	shard, err := strconv.Atoi(cmp.Or(cursor, "0"))
	if err != nil || shard < 0 || shard >= shardCount {
		return nil, "", store.ErrBadCursor
	}
	next := ""
	if shard+1 < shardCount {
		next = strconv.Itoa(shard + 1)
	}
	return s.records.shards[shard].matching(namespace+":{", ""), next, nil
}

// Incarnation implements store.Archiver. Each process has its own.
func (s *Store) Incarnation(context.Context) string {
	return strconv.FormatUint(maphash.String(s.records.seed, "incarnation"), 16)
}

// LoadRecords implements store.Archiver.
func (s *Store) LoadRecords(_ context.Context, records, members []store.Record) error {
	const everyShard = ^shardSet(0)
	now := s.lock(everyShard)
	defer s.unlock(everyShard)
	return ledger.Load(&s.records, now, records, members)
}
