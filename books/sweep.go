package books

import (
	"context"
	"fmt"
	"time"

	"github.com/plangate/plangate/store"
)

const (
	// sweepLock keeps replicas from deleting the same rows at once.
	sweepLock = "sweep"
	// rowsPerStep is few enough that no other writer waits long for a step of the sweep.
	rowsPerStep = 1000
	// keepLostReplicas is how long a seller can look up which replicas were lost.
	keepLostReplicas = 7 * store.Day
)

// expiry picks the rows of a table that have had their time.
type expiry struct {
	table string
	// key has the columns of the primary key, after the namespace.
	key string
	// The rows are those that meet the filter, and whose column is at most latest.
	filter, column string
	latest         int64
}

// Sweep deletes what has had its time, in small steps. Replicas may sweep at once,
// and a sweep that is cut short keeps what it has done.
func (b *Books) Sweep(ctx context.Context, now time.Time) error {
	at := now.UnixMilli()
	expiries := []expiry{
		{table: "operator_bans", key: "record", column: "ends", latest: at},
		{table: "replicas", key: "name", filter: "AND lost", column: "seen", latest: at - keepLostReplicas.Milliseconds()},
		{table: "counts", key: "record, limit_id, ends", column: "keep_until", latest: at},
		{table: "usage", key: "account, day, rule, money, model, key_id, end_user, plan", column: "keep_until", latest: at},
		{table: "calls", key: "number", column: "keep_until", latest: at},
	}
	for _, e := range expiries {
		err := inSteps(ctx, func() (more bool, err error) {
			err = b.transact(ctx, sweepLock, func(s session) error {
				more, err = e.deleteSome(s)
				return err
			})
			return more, err
		})
		if err != nil {
			return err
		}
	}
	return b.renewRecentUsage(ctx, now)
}

// inSteps repeats a step while there is more to do. After each it rests as long as
// the step took, as SQLite gives its lock to whoever asks first.
func inSteps(ctx context.Context, step func() (more bool, err error)) error {
	for {
		start := time.Now()
		more, err := step()
		if err != nil || !more {
			return err
		}
		select {
		case <-time.After(time.Since(start)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (e expiry) deleteSome(s session) (more bool, err error) {
	some := fmt.Sprintf(`SELECT %s FROM %s WHERE namespace = $1 %s AND %[4]s <= $2 ORDER BY %[4]s LIMIT %d`,
		e.key, e.table, e.filter, e.column, rowsPerStep)
	statement := fmt.Sprintf(`DELETE FROM %s WHERE namespace = $1 AND (%s) IN (%s)`, e.table, e.key, some)
	if e.table != "calls" {
		deleted, err := s.exec(statement, e.latest)
		return deleted == rowsPerStep, err
	}

	numbers, err := list(s, func(number *int64) []any { return []any{number} }, statement+` RETURNING number`, e.latest)
	if err != nil || len(numbers) == 0 {
		return false, err
	}
	args := make([]any, len(numbers))
	for i, number := range numbers {
		args[i] = number
	}
	_, err = s.exec(`DELETE FROM parents_calls WHERE namespace = $1 AND number IN (`+placeholders(2, len(args))+`)`, args...)
	return len(numbers) == rowsPerStep, err
}
