package books

import (
	"context"
	"errors"
	"time"
)

// Each change to a key or an account gets a number, which its row keeps. Numbers are
// committed in their order, so a replica misses nothing by reading the rows above the
// last number that it has seen. No row is ever deleted.

// changesLock keeps the number of the latest change.
const changesLock = "keys"

// drawChanges returns the first of count new numbers. They follow the clock, so that
// books which are put back to an earlier state do not give out a number again.
func drawChanges(s session, count int) (first int64, err error) {
	latest, err := s.advance(changesLock, 0)
	if err != nil || count == 0 {
		return 0, err
	}
	first = max(latest+1, time.Now().UnixMicro())
	last := first + int64(count) - 1
	_, err = s.advance(changesLock, last-latest)
	return first, err
}

// Rows are keys and accounts that are saved together. None may be listed twice.
type Rows struct {
	Keys     []Key
	Accounts []Account
}

// ErrConflict says that a row has been changed since it was read.
var ErrConflict = errors.New("another change to this key or account came first")

// Save writes all rows or none. It fails with ErrConflict unless the books still have the Changed of each.
func (b *Books) Save(ctx context.Context, rows Rows) error {
	err := b.CheckLasting()
	if err != nil {
		return err
	}
	return b.transact(ctx, changesLock, func(s session) error {
		current, err := rows.current(s)
		if err != nil {
			return err
		}
		if len(current.Keys) < len(rows.Keys) || len(current.Accounts) < len(rows.Accounts) {
			return ErrConflict
		}
		return rows.write(s)
	})
}

// AddMissing saves those of some rows that the books do not have yet, so it is safe to repeat.
// Their Changed is 0.
func (b *Books) AddMissing(ctx context.Context, rows Rows) error {
	err := b.CheckLasting()
	if err != nil {
		return err
	}
	return b.transact(ctx, changesLock, func(s session) error {
		missing, err := rows.current(s)
		if err != nil {
			return err
		}
		return missing.write(s)
	})
}

func (r Rows) write(s session) error {
	err := writeAccounts(s, r.Accounts)
	if err != nil {
		return err
	}
	return writeKeys(s, r.Keys)
}

// current returns the rows whose Changed is that of the books.
func (r Rows) current(s session) (current Rows, err error) {
	current.Keys, err = withStoredNumber(s, r.Keys, `SELECT id, changed FROM keys WHERE namespace = $1 AND id IN (%s)`,
		func(k Key) numbered { return numbered{k.ID, k.Changed} })
	if err != nil {
		return current, err
	}
	current.Accounts, err = withStoredNumber(s, r.Accounts, `SELECT name, changed FROM accounts WHERE namespace = $1 AND name IN (%s)`,
		func(a Account) numbered { return numbered{a.Name, a.Changed} })
	return current, err
}

// numbered is what identifies a row, and the number of its latest change.
type numbered struct {
	name    string
	changed int64
}

func withStoredNumber[Row Key | Account](s session, rows []Row, query string, numberOf func(Row) numbered) (kept []Row, err error) {
	names := make([]string, len(rows))
	for i, row := range rows {
		names[i] = numberOf(row).name
	}
	found, err := listAmong(s, func(n *numbered) []any { return []any{&n.name, &n.changed} }, query, names)
	if err != nil {
		return nil, err
	}
	stored := map[string]int64{}
	for _, n := range found {
		stored[n.name] = n.changed
	}
	for _, row := range rows {
		n := numberOf(row)
		if stored[n.name] == n.changed {
			kept = append(kept, row)
		}
	}
	return kept, nil
}

// promptSession is for the short reads by which a replica follows changes. No report holds them up.
func (b *Books) promptSession(ctx context.Context) session {
	s := b.session(ctx)
	s.conn = b.database.Batches
	return s
}

// LatestChange returns the number of the latest change to a key or an account, or 0.
func (b *Books) LatestChange(ctx context.Context) (int64, error) {
	return scalar[int64](b.promptSession(ctx), `SELECT number FROM locks WHERE namespace = $1 AND name = $2`, changesLock)
}

const changedBetween = ` WHERE namespace = $1 AND changed > $2 AND changed <= $3 ORDER BY changed LIMIT $4`

// ChangedKeys lists up to limit keys whose Changed is above after and at most last, in that order.
func (b *Books) ChangedKeys(ctx context.Context, after, last int64, limit int) ([]Key, error) {
	return list(b.promptSession(ctx), keyColumns, selectKeys+changedBetween, after, last, limit)
}

// ChangedAccounts is ChangedKeys for accounts.
func (b *Books) ChangedAccounts(ctx context.Context, after, last int64, limit int) ([]Account, error) {
	return list(b.promptSession(ctx), accountColumns, selectAccounts+changedBetween, after, last, limit)
}
