package books

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"
)

// ErrCursorAhead is the error for a cursor from other books, or from before these were restored.
var ErrCursorAhead = errors.New("the cursor is past the latest record, so it is from other books, or these were restored from a backup; start again without it, and skip the ids that you have")

// CallFilter picks records. Its zero value picks all.
type CallFilter struct {
	KeyID string
	// The records' times are From or later, and before Until.
	From, Until time.Time
	// WithChildren adds to an account's records those for which it was charged as a parent.
	WithChildren bool
}

// span is the filter's times in Unix milliseconds.
func (f CallFilter) span() (from, until int64) {
	if f.Until.IsZero() {
		return f.From.UnixMilli(), math.MaxInt64
	}
	return f.From.UnixMilli(), f.Until.UnixMilli()
}

// latestNumber is that of the latest record, also if that has been swept.
func latestNumber(s session) (int64, error) {
	return scalar[int64](s, `SELECT number FROM locks WHERE namespace = $1 AND name = $2`, usageLock)
}

// Call returns the record with an ID, and then its corrections. It fails with ErrNoCall if there is none.
func (b *Books) Call(ctx context.Context, id string) ([]Record, error) {
	records, err := list(b.session(ctx), recordColumns,
		selectRecords+` WHERE namespace = $1 AND id = $2 UNION ALL `+
			selectRecords+` WHERE namespace = $1 AND corrects <> '' AND corrects = $2 ORDER BY 1`, Text(id))
	if err == nil && len(records) == 0 {
		return nil, ErrNoCall
	}
	return records, err
}

// Position is a record's place among an account's.
type Position struct {
	// At is in Unix milliseconds.
	At, Number int64
}

// Position is the record's place among an account's.
func (r *Record) Position() Position { return Position{At: r.Time.UnixMilli(), Number: r.Number} }

func (p Position) compare(other Position) int {
	return cmp.Or(cmp.Compare(p.At, other.At), cmp.Compare(p.Number, other.Number))
}

// CallsOf lists up to limit records of an account, newest first.
// They are before a position, unless that is zero.
func (b *Books) CallsOf(ctx context.Context, account string, filter CallFilter, before Position, limit int) ([]Record, error) {
	from, until := filter.span()
	if before == (Position{}) || before.At >= until {
		before = Position{At: until}
	}
	// The blanks name the table that has the records in order.
	const where = ` WHERE %[1]s.namespace = $1 AND %[1]s.account = $2 AND %[1]s.time >= $3 AND (%[1]s.time, %[1]s.number) < ($4, $5)
		AND ($6 = '' OR key_id = $6) ORDER BY %[1]s.time DESC, %[1]s.number DESC LIMIT $7`
	queries := []string{selectRecords + fmt.Sprintf(where, "calls")}
	if filter.WithChildren {
		const join = ` JOIN parents_calls p ON p.namespace = calls.namespace AND p.number = calls.number`
		queries = append(queries, selectRecords+join+fmt.Sprintf(where, "p"))
	}
	var all []Record
	// In one snapshot, so that both lists end at the same batch.
	err := b.snapshot(ctx, func(s session) error {
		for _, query := range queries {
			records, err := list(s, recordColumns, query, account, from, before.At, before.Number, Text(filter.KeyID), limit)
			if err != nil {
				return err
			}
			all = append(all, records...)
		}
		return nil
	})
	slices.SortFunc(all, func(a, b Record) int { return b.Position().compare(a.Position()) })
	return all[:min(len(all), limit)], err
}

// Feed is a part of all records, in the order of their numbers.
type Feed struct {
	Records []Record
	// Last is the number up to which the feed has been read. No record will ever be added before it.
	Last int64
	// More says that there are records after Last. It may be set with no Records, if a filter left out many.
	More bool
}

// numbersPerFeed bounds the time of a read whose filter leaves out most records.
const numbersPerFeed = 50_000

// CallsAfter reads up to limit records whose numbers are above after. A reader that
// always goes on from the Last of its latest Feed gets every record once.
func (b *Books) CallsAfter(ctx context.Context, after int64, filter CallFilter, limit int) (Feed, error) {
	s := b.session(ctx)
	latest, err := latestNumber(s)
	if err != nil {
		return Feed{}, err
	}
	if after > latest {
		return Feed{}, ErrCursorAhead
	}
	first, err := scalar[int64](s, `SELECT number FROM calls WHERE namespace = $1 AND number > $2 ORDER BY number LIMIT 1`, after)
	if err != nil || first == 0 {
		return Feed{Last: latest}, err
	}

	feed := Feed{Last: min(latest, first+numbersPerFeed)}
	from, until := filter.span()
	feed.Records, err = list(s, recordColumns, selectRecords+`
		WHERE namespace = $1 AND number >= $2 AND number <= $3 AND time >= $4 AND time < $5 AND ($6 = '' OR key_id = $6)
		ORDER BY number LIMIT $7`, first, feed.Last, from, until, Text(filter.KeyID), limit)
	if err != nil {
		return Feed{}, err
	}
	if len(feed.Records) == limit {
		feed.Last = feed.Records[limit-1].Number
	}
	feed.More = feed.Last < latest
	return feed, nil
}
