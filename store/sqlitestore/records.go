package sqlitestore

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

// The statements that decisions run.
const (
	getRecord    = "SELECT data FROM records WHERE name = ?"
	putRecord    = "INSERT INTO records VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET data = ?2, expires = ?3"
	deleteRecord = "DELETE FROM records WHERE name = ?"
	listMembers  = "SELECT member FROM members WHERE name = ? AND member >= ? AND member < ? ORDER BY member LIMIT ?"
	addMember    = "INSERT OR IGNORE INTO members VALUES (?, ?)"
	deleteMember = "DELETE FROM members WHERE name = ? AND member = ?"
	putBan       = "INSERT OR REPLACE INTO bans VALUES (?, ?)"
)

var recordQueries = []string{
	getRecord, putRecord, deleteRecord, listMembers, addMember, deleteMember, putBan, putUse, putItem, deleteItem, listDue, leaseItem,
}

// records is a transaction's ledger.Records, ledger.Sets and ledger.Events. Any
// error undoes it all.
type records struct {
	tx       *sql.Tx
	prepared map[string]*sql.Stmt
	// now was read once the file was locked, so that no record sees time run backwards.
	now time.Time
	err error
}

func (s *Store) withRecords(ctx context.Context, db *sql.DB, use func(*records) error) error {
	return s.transact(ctx, db, func(tx *sql.Tx) error {
		r := &records{tx: tx, prepared: s.prepared[db], now: s.clock()}
		err := use(r)
		return errors.Join(err, r.err)
	})
}

// statement takes one of recordQueries.
func (r *records) statement(query string) *sql.Stmt { return r.tx.Stmt(r.prepared[query]) }

func (r *records) exec(query string, args ...any) {
	_, err := r.statement(query).Exec(args...)
	r.err = errors.Join(r.err, err)
}

func (r *records) Get(key store.Key) (data []byte) {
	err := r.statement(getRecord).QueryRow(key.Name).Scan(&data)
	if !errors.Is(err, sql.ErrNoRows) {
		r.err = errors.Join(r.err, err)
	}
	return data
}

func (r *records) Put(key store.Key, data []byte, expires time.Time) {
	if data == nil {
		r.exec(deleteRecord, key.Name)
		return
	}
	r.exec(putRecord, key.Name, data, expires.UnixMilli())
	until := ledger.BannedUntil(data)
	if until > r.now.UnixMilli() {
		r.exec(putBan, key.Name, until)
	}
}

func (r *records) Members(key store.Key, from, to string, limit int) []string {
	rows, err := r.statement(listMembers).Query(key.Name, []byte(from), []byte(to), limit)
	if err != nil {
		r.err = errors.Join(r.err, err)
		return nil
	}
	members, err := collect(rows, func(member *string) error { return rows.Scan(member) })
	r.err = errors.Join(r.err, err)
	return members
}

func (r *records) ChangeMembers(key store.Key, remove, add []string) {
	for _, member := range remove {
		r.exec(deleteMember, key.Name, []byte(member))
	}
	for _, member := range add {
		r.exec(addMember, key.Name, []byte(member))
	}
}
