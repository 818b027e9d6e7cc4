package books

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/plangate/plangate/store"
)

// periodKey names a row of the table counts.
type periodKey struct {
	record        string
	limitID, ends int64
}

// period is what was used of one limit in one period, or in one slot of a sliding window or a bucket.
type period struct {
	periodKey
	// terms is the JSON of the limit, as of changed.
	terms                     string
	began, changed, keepUntil int64
	// used includes credit and overage.
	used, credit, overage int64
}

const selectPeriods = `SELECT record, limit_id, ends, terms, began, changed, used, credit, overage FROM counts WHERE namespace = $1`

func periodColumns(p *period) []any {
	return []any{&p.record, &p.limitID, &p.ends, &p.terms, &p.began, &p.changed, &p.used, &p.credit, &p.overage}
}

// countsAt reports whether the period's usage counts against a limit at some time. As in
// the store, usage that began within a calendar period does, whatever the billing day was then.
func (p *period) countsAt(limit *store.Limit, at int64) bool {
	if p.limitID != int64(limit.ID()) {
		return false
	}
	if limit.Window != store.Calendar {
		return p.began <= at && at < p.ends
	}
	start, end := limit.CalendarSpan(time.UnixMilli(at))
	return p.ends == end.UnixMilli() || start.UnixMilli() <= p.began && p.began < end.UnixMilli()
}

// addPeriods adds the amounts of some periods to those that the books have.
func addPeriods(s session, added map[periodKey]*period) error {
	var rows [][]any
	for _, p := range added {
		rows = append(rows, []any{p.record, p.limitID, p.ends, p.terms, p.began, p.changed, p.keepUntil, p.used, p.credit, p.overage})
	}
	return s.insert(`
		INSERT INTO counts %s
		ON CONFLICT (namespace, record, limit_id, ends) DO UPDATE SET
			terms = CASE WHEN excluded.changed < counts.changed THEN counts.terms ELSE excluded.terms END,
			changed = CASE WHEN excluded.changed < counts.changed THEN counts.changed ELSE excluded.changed END,
			began = CASE WHEN excluded.began > counts.began AND counts.used > 0 THEN counts.began ELSE excluded.began END,
			used = counts.used + excluded.used,
			credit = counts.credit + excluded.credit,
			overage = counts.overage + excluded.overage`, rows)
}

// Counts returns what the books have of the limits of some records, by record. Each limit
// is as it was at its latest use.
func (b *Books) Counts(ctx context.Context, records []string, now time.Time) (map[string][]store.Count, error) {
	periods, err := listAmong(b.session(ctx), periodColumns, selectPeriods+` AND record IN (%s) ORDER BY record, limit_id, began`, records)
	if err != nil {
		return nil, err
	}
	counts := map[string][]store.Count{}
	for len(periods) > 0 {
		first := periods[0]
		size := slices.IndexFunc(periods, func(p period) bool { return p.record != first.record || p.limitID != first.limitID })
		if size < 0 {
			size = len(periods)
		}
		count, err := countOf(periods[:size], now.UnixMilli())
		if err != nil {
			return nil, err
		}
		counts[first.record] = append(counts[first.record], count)
		periods = periods[size:]
	}
	return counts, nil
}

// countOf sums up the periods of one limit, which are oldest first.
func countOf(periods []period, now int64) (store.Count, error) {
	var count store.Count
	latest := slices.MaxFunc(periods, func(a, b period) int { return cmp.Compare(a.changed, b.changed) })
	err := json.Unmarshal([]byte(latest.terms), &count.Limit)
	if err != nil {
		return count, failure(err)
	}
	for _, p := range periods {
		if p.used > 0 && p.countsAt(&count.Limit, now) {
			count.Slots = append(count.Slots, store.Slot{At: time.UnixMilli(p.began), Amount: p.used})
			count.Credit += max(p.credit, 0)
			count.Overage += max(p.overage, 0)
		}
	}
	return count, nil
}

// CountedRecords lists up to limit records of which the books have counts, from the first that sorts after after.
func (b *Books) CountedRecords(ctx context.Context, after string, limit int) ([]string, error) {
	return list(b.session(ctx), func(record *string) []any { return []any{record} },
		`SELECT DISTINCT record FROM counts WHERE namespace = $1 AND record > $2 ORDER BY record LIMIT $3`, after, limit)
}

// ResetCounts lets the limits of some records start afresh. What was billed stays as it is.
func (b *Books) ResetCounts(ctx context.Context, records []string) error {
	return b.transact(ctx, usageLock, func(s session) error {
		for _, record := range records {
			_, err := s.exec(`UPDATE counts SET used = 0, credit = 0, overage = 0 WHERE namespace = $1 AND record = $2`, record)
			if err != nil {
				return err
			}
		}
		return nil
	})
}
