package redisstore

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

// A scan finds the records that the index lacks. One server needs one, for data of
// format 1. In a cluster a replica may also die before it has listed a record. Another
// then starts, so there scans come often at first, and ever more rarely while they find nothing.
const (
	firstScanPause = 5 * time.Second
	lastScanPause  = store.Day
	// scanSpacing times a scan's length passes before any replica starts the next.
	scanSpacing = 50
	// scanClaim is how long other replicas leave a scan to the one that started it.
	scanClaim = time.Minute
)

// The fields of the index's part indexScans. Both are Unix milliseconds.
const (
	fieldEnded     = "ended"
	fieldNotBefore = "not-before"
)

// mustBeKept tells from a record alone that it must not be evictable.
func mustBeKept(name string, summary ledger.Summary) bool {
	return summary.HasOperatorBan || store.KeyOf(name).Class != store.ByAnyone
}

// setName is the key of a record's set. A name with no hash tag stands in for its
// own, as in a cluster it has no set in its slot.
func setName(record string) string {
	if store.Owner(record) == record {
		return record
	}
	return record + setSuffix
}

// complete makes sure that the index has all records, before it is listed.
func (x *index) complete(ctx context.Context, name string) error {
	err := x.flush(ctx)
	if err != nil {
		return err
	}
	n := x.namespace(name)
	if n.scanned.Load() {
		return nil
	}
	err = x.store.client.HGet(ctx, indexKey(name, indexScans), fieldEnded).Err()
	if errors.Is(err, redis.Nil) {
		_, err = x.scan(ctx, name)
	}
	n.scanned.Store(err == nil)
	return err
}

// scanUntil scans each namespace when it is due, until ctx ends.
func (x *index) scanUntil(ctx context.Context) {
	ticker := time.NewTicker(sweepEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		wanted := x.scanWanted.Swap(false)
		for _, n := range x.allNamespaces() {
			if wanted {
				n.nextScan = time.Time{}
				n.scanPause = 0
			}
			if time.Now().After(n.nextScan) {
				x.report(ctx, x.scanInTurn(ctx, n))
			}
		}
	}
}

// scanInTurn scans unless another replica has just done so, and plans the next scan.
func (x *index) scanInTurn(ctx context.Context, n *namespace) error {
	key := indexKey(n.name, indexScans)
	n.nextScan = time.Now().Add(firstScanPause)
	if x.store.cluster == nil {
		return x.complete(ctx, n.name)
	}
	notBefore, err := x.store.client.HGet(ctx, key, fieldNotBefore).Int64()
	if err != nil && !errors.Is(err, redis.Nil) {
		return err
	}
	now := x.store.guessNow()
	if now.UnixMilli() < notBefore {
		return nil
	}
	err = x.store.client.HSet(ctx, key, fieldNotBefore, now.Add(scanClaim).UnixMilli()).Err()
	if err != nil {
		return err
	}
	found, err := x.scan(ctx, n.name)
	if err != nil {
		return err
	}
	if found > 0 {
		n.scanPause = 0
	}
	n.scanPause = min(max(2*n.scanPause, firstScanPause), lastScanPause)
	n.nextScan = time.Now().Add(n.scanPause)
	return nil
}

// scan lists the records of a namespace that the index lacks, and counts them.
func (x *index) scan(ctx context.Context, namespace string) (found int64, err error) {
	began := time.Now()
	primaries, err := x.store.primaries(ctx)
	if err != nil {
		return 0, err
	}
	for _, primary := range primaries {
		more, err := x.scanServer(ctx, namespace, primary)
		found += more
		if err != nil {
			return found, err
		}
	}
	now := x.store.guessNow()
	notBefore := now.Add(scanSpacing * time.Since(began))
	key := indexKey(namespace, indexScans)
	return found, x.store.client.HSet(ctx, key, fieldEnded, now.UnixMilli(), fieldNotBefore, notBefore.UnixMilli()).Err()
}

func (x *index) scanServer(ctx context.Context, namespace string, primary *redis.Client) (found int64, err error) {
	var cursor uint64
	for {
		names, next, err := primary.Scan(ctx, cursor, prefixPattern(namespace+":{"), pageSize).Result()
		if err != nil {
			return found, err
		}
		more, err := x.adopt(ctx, namespace, names)
		found += more
		if err != nil || next == 0 {
			return found, err
		}
		cursor = next
	}
}

// adopt lists the records among some keys that belong in the index, and takes the
// expiry off those that must be kept. It returns how many changes that made.
func (x *index) adopt(ctx context.Context, namespace string, names []string) (int64, error) {
	records, err := x.store.readStrings(ctx, names)
	if err != nil {
		return 0, err
	}
	now := x.store.guessNow()
	var kept, urgent []string
	var banned []*redis.IntCmd
	pipeline := x.store.client.Pipeline()
	for i, name := range names {
		if record, isEvents := strings.CutSuffix(name, eventsSuffix); isEvents {
			urgent = append(urgent, record)
		}
		summary, unreadable := ledger.Summarize(records[i], now)
		if records[i] == nil || unreadable != nil {
			continue
		}
		isKept, isBanned := mustBeKept(name, summary), !summary.BannedUntil.IsZero()
		if isKept {
			kept = append(kept, name)
		}
		if isBanned {
			banned = append(banned, pipeline.ZAdd(ctx, indexKey(namespace, indexBans), redis.Z{Member: name}))
			urgent = append(urgent, name)
		}
	}
	dueNow := func(name string) redis.Z { return redis.Z{Member: name, Score: float64(now.UnixMilli())} }
	for _, name := range urgent {
		pipeline.ZAdd(ctx, indexKey(namespace, indexDue), dueNow(name))
	}
	changes := banned
	if len(kept) > 0 {
		var due, listed []redis.Z
		for _, name := range kept {
			due = append(due, dueNow(name))
			listed = append(listed, redis.Z{Member: name})
		}
		pipeline.ZAddNX(ctx, indexKey(namespace, indexDue), due...)
		changes = append(changes, pipeline.ZAdd(ctx, indexKey(namespace, indexNames), listed...))
	}
	_, err = pipeline.Exec(ctx)
	if err != nil {
		return 0, err
	}
	// A record loses its expiry only once the sweeper knows of it.
	found, err := x.persist(ctx, kept)
	for _, change := range changes {
		found += change.Val()
	}
	return found, err
}

// persist takes the expiry off some records, and counts those that had one.
func (x *index) persist(ctx context.Context, names []string) (int64, error) {
	pipeline := x.store.client.Pipeline()
	results := make([]*redis.BoolCmd, len(names))
	for i, name := range names {
		results[i] = pipeline.Persist(ctx, name)
	}
	_, err := pipeline.Exec(ctx)
	var changed int64
	for _, result := range results {
		changed += int64(bit(result.Val()))
	}
	return changed, err
}
