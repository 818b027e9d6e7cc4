package sqlitestore

import (
	"context"
	"database/sql"
	"time"
)

const (
	sweepEvery = time.Minute
	boundEvery = time.Second
)

// sweepUntil tries again whatever fails. Expired rows count for nothing meanwhile.
func (s *Store) sweepUntil(ctx context.Context) {
	sweeps, bounds := time.Tick(sweepEvery), time.Tick(boundEvery)
	_ = s.sweep(ctx)
	for {
		select {
		case <-ctx.Done():
			return
		case <-sweeps:
			_ = s.sweep(ctx)
		case <-bounds:
			_ = s.boundValues(ctx)
		}
	}
}

// sweep deletes expired rows.
func (s *Store) sweep(ctx context.Context) error {
	for table, end := range map[string]string{"records": "expires", "notes": "expires", "bans": "until"} {
		err := s.sweepTable(ctx, table, end)
		if err != nil {
			return err
		}
	}
	return nil
}

// sweepTable deletes the rows whose column end has passed. It walks the table, as
// an index on that column would slow every decision.
func (s *Store) sweepTable(ctx context.Context, table, end string) error {
	after := ""
	for {
		now := s.clock().UnixMilli()
		page, err := s.column(ctx, "SELECT name FROM "+table+" WHERE name > ? AND "+end+" <= ? ORDER BY name LIMIT ?", after, now, pageSize)
		if err != nil || len(page) == 0 {
			return err
		}
		after = page[len(page)-1]
		err = s.transact(ctx, s.counters, func(tx *sql.Tx) error {
			// The clock is read again under the lock. If it has stepped back, rows that
			// were written since then would look expired by the earlier reading.
			now := s.clock().UnixMilli()
			_, err := tx.Exec("DELETE FROM "+table+" WHERE name BETWEEN ? AND ? AND "+end+" <= ?", page[0], after, now)
			return err
		})
		if err != nil {
			return err
		}
	}
}
