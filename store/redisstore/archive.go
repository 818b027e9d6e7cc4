package redisstore

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

var globEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`)

// prefixPattern matches the keys that start with a prefix.
func prefixPattern(prefix string) string { return globEscaper.Replace(prefix) + "*" }

// scanCursor is where the next page of ScanRecords starts.
type scanCursor struct {
	// incarnation is that of the servers at the first page.
	incarnation string
	// place is a primary's in the order of their addresses, and from is the cursor of SCAN on it.
	place int
	from  uint64
}

// ScanRecords implements store.Lister.
func (s *Store) ScanRecords(ctx context.Context, prefix, cursor string, limit int) ([]store.Record, string, error) {
	primaries, err := s.primaries(ctx)
	if err != nil {
		return nil, "", err
	}
	var at scanCursor
	if cursor == "" {
		at.incarnation = s.incarnation(ctx, primaries)
	} else {
		_, err = fmt.Sscan(cursor, &at.incarnation, &at.place, &at.from)
	}
	if err != nil || at.place < 0 {
		return nil, "", store.ErrBadCursor
	}
	if at.place >= len(primaries) {
		return nil, "", store.ErrCursorLost
	}
	names, to, err := primaries[at.place].Scan(ctx, at.from, prefixPattern(prefix), int64(limit)).Result()
	if err != nil {
		return nil, "", err
	}
	records, err := store.ReadRecords(ctx, s, names)
	if err != nil {
		return nil, "", err
	}
	if s.incarnation(ctx, primaries) != at.incarnation {
		return nil, "", store.ErrCursorLost
	}
	if to == 0 {
		at.place++
	}
	if at.place == len(primaries) {
		return records, "", nil
	}
	return records, fmt.Sprintf("%s %d %d", at.incarnation, at.place, to), nil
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

// incarnation changes when the cursors of SCAN lose their meaning. It is a digest of each
// primary's run ID and, in a cluster, of its slots. What Redis does not show is left out.
func (s *Store) incarnation(ctx context.Context, primaries []*redis.Client) string {
	var facts []string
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

// LoadRecords implements store.Lister.
func (s *Store) LoadRecords(ctx context.Context, records []store.Record) error {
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
	// A record with no expiry is written only once the sweeper knows of it.
	err = s.index.add(ctx, entries)
	if err != nil {
		return err
	}
	_, err = pipeline.Exec(ctx)
	return err
}
