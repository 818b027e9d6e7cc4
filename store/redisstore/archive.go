package redisstore

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

// ScanRecords implements store.Archiver. A cursor is a primary's place in the order
// of their addresses, and the cursor of SCAN on that server.
func (s *Store) ScanRecords(ctx context.Context, namespace, cursor string, limit int) ([]store.Record, string, error) {
	primaries, err := s.primaries(ctx)
	if err != nil {
		return nil, "", err
	}
	placeText, fromText, _ := strings.Cut(cmp.Or(cursor, "0 0"), " ")
	place, badPlace := strconv.Atoi(placeText)
	from, badFrom := strconv.ParseUint(fromText, 10, 64)
	if badPlace != nil || badFrom != nil || place < 0 || place >= len(primaries) {
		return nil, "", store.ErrBadCursor
	}
	names, to, err := primaries[place].Scan(ctx, from, recordPattern(namespace), int64(limit)).Result()
	if err != nil {
		return nil, "", err
	}
	records, err := store.ReadRecords(ctx, s, names)
	if to == 0 {
		place++
	}
	if err != nil || place == len(primaries) {
		return records, "", err
	}
	return records, fmt.Sprint(place, to), nil
}

// primaries lists the servers that take writes, by address.
func (s *Store) primaries(ctx context.Context) ([]*redis.Client, error) {
	if s.cluster == nil {
		return []*redis.Client{s.client.(*redis.Client)}, nil
	}
	var mu sync.Mutex
	var primaries []*redis.Client
	err := s.cluster.client.ForEachMaster(ctx, func(_ context.Context, primary *redis.Client) error {
		mu.Lock()
		defer mu.Unlock()
		primaries = append(primaries, primary)
		return nil
	})
	slices.SortFunc(primaries, func(a, b *redis.Client) int { return cmp.Compare(a.Options().Addr, b.Options().Addr) })
	return primaries, err
}

// Incarnation implements store.Archiver. It is a digest of each primary's run ID and,
// in a cluster, of its slots. What Redis does not show is left out.
func (s *Store) Incarnation(ctx context.Context) string {
	var facts []string
	primaries, _ := s.primaries(ctx)
	for _, primary := range primaries {
		facts = append(facts, primary.InfoMap(ctx, "server").Item("Server", "run_id"))
	}
	if s.cluster != nil {
		for _, slots := range s.client.ClusterSlots(ctx).Val() {
			facts = append(facts, fmt.Sprint(slots.Start, slots.End, slots.Nodes[0].ID))
		}
	}
	slices.Sort(facts)
	digest := sha256.Sum256([]byte(strings.Join(facts, "\n")))
	return fmt.Sprintf("%x", digest[:8])
}

// LoadRecords implements store.Archiver.
func (s *Store) LoadRecords(ctx context.Context, records, members []store.Record) error {
	now, err := s.Now(ctx)
	if err != nil {
		return err
	}
	summaries, err := ledger.SummarizeAll(records, now)
	if err != nil {
		return err
	}
	var entries []indexEntry
	pipeline := s.client.Pipeline()
	for i, record := range records {
		if summaries[i].Expires.IsZero() {
			continue
		}
		entry := entryFor(record.Name, summaries[i], false, now)
		if entry.due != 0 {
			entries = append(entries, entry)
		}
		if entry.kept {
			pipeline.Set(ctx, record.Name, record.Data, 0)
		} else {
			// The script may keep this expiry while the record ends in the same step of the grid.
			pipeline.Set(ctx, record.Name, record.Data, summaries[i].Expires.Sub(now)+expiryGrid+s.expiryMargin())
		}
	}
	for _, member := range members {
		pipeline.ZAdd(ctx, member.Name+setSuffix, redis.Z{Member: member.Data})
	}
	// A record with no expiry is written only once the sweeper knows of it.
	err = s.index.add(ctx, entries)
	if err != nil {
		return err
	}
	_, err = pipeline.Exec(ctx)
	return err
}
