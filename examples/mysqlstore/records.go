package mysqlstore

import (
	"database/sql"
	"errors"
	"time"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

// records is a transaction's ledger.Records, ledger.Sets and ledger.Events. Its first error undoes it all.
type records struct {
	tx  *sql.Tx
	now time.Time
	err error
}

func (r *records) exec(statement string, args ...any) {
	if r.err == nil {
		_, r.err = r.tx.Exec(statement, args...)
	}
}

// scan reads the first row of a query, if it has one.
func (r *records) scan(into any, query string, args ...any) {
	if r.err != nil {
		return
	}
	err := r.tx.QueryRow(query, args...).Scan(into)
	if !errors.Is(err, sql.ErrNoRows) {
		r.err = err
	}
}

func (r *records) Get(key store.Key) (data []byte) {
	r.scan(&data, "SELECT data FROM plangate_records WHERE id = ?", id(key.Name))
	return data
}

func (r *records) Put(key store.Key, data []byte, expires time.Time) {
	if data == nil {
		r.exec("DELETE FROM plangate_records WHERE id = ?", id(key.Name))
		return
	}
	r.exec("INSERT INTO plangate_records VALUES (?, ?, ?) ON DUPLICATE KEY UPDATE data = VALUES(data), expires = VALUES(expires)",
		id(key.Name), data, expires.UnixMilli())
	r.exec("INSERT INTO plangate_names VALUES (?, ?, ?) ON DUPLICATE KEY UPDATE banned_until = VALUES(banned_until)",
		id(key.Name), key.Name, ledger.BannedUntil(data))
}

func (r *records) Members(key store.Key, from, to string, limit int) (members []string) {
	if r.err == nil {
		members, r.err = column(r.tx.Query("SELECT member FROM plangate_members WHERE id = ? AND member >= ? AND member < ? ORDER BY member LIMIT ?",
			id(key.Name), []byte(from), []byte(to), limit))
	}
	return members
}

func (r *records) ChangeMembers(key store.Key, remove, add []string) {
	for _, member := range remove {
		r.exec("DELETE FROM plangate_members WHERE id = ? AND member = ?", id(key.Name), []byte(member))
	}
	for _, member := range add {
		r.exec("INSERT IGNORE INTO plangate_members VALUES (?, ?)", id(key.Name), []byte(member))
	}
}

func (r *records) AddEvent(namespace string, item store.Item) {
	queue := placeID(namespace, store.EventQueue)
	var waiting int
	r.scan(&waiting, countItems, queue)
	if waiting >= store.MaxBacklog {
		r.exec("INSERT INTO plangate_dropped VALUES (?, 1) ON DUPLICATE KEY UPDATE number = number + 1", queue)
		return
	}
	r.exec("INSERT IGNORE INTO plangate_items VALUES (?, ?, ?, ?, 0)", queue, item.ID, []byte(item.Text), r.now.UnixMilli())
}

// column reads the result of a query with one column.
func column(rows *sql.Rows, err error) ([]string, error) {
	if err != nil {
		return nil, err
	}
	return collect(rows, func(value *string) error { return rows.Scan(value) })
}

// collect reads each row with scan, and closes the rows.
func collect[T any](rows *sql.Rows, scan func(*T) error) ([]T, error) {
	defer rows.Close()
	var items []T
	for rows.Next() {
		var item T
		err := scan(&item)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, rows.Err()
}
