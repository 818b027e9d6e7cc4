package books

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/plangate/plangate/internal/invalid"
)

// table is one that a dump has.
type table struct {
	name string
	// ofCustomers is false where a server that has had no customer may have rows.
	ofCustomers bool
	// needsLasting says that books in memory take no such rows.
	needsLasting bool
}

// tables leaves out those that only concern the running replicas: their store, and the notifications that they have yet to post.
var tables = []table{
	{name: "keys", ofCustomers: true, needsLasting: true},
	{name: "accounts", ofCustomers: true, needsLasting: true},
	{name: "tokens", ofCustomers: true, needsLasting: true},
	{name: "audit"},
	{name: "balances", ofCustomers: true, needsLasting: true},
	{name: "deposits", ofCustomers: true, needsLasting: true},
	{name: CountsTable, ofCustomers: true},
	{name: "calls", ofCustomers: true},
	{name: "parents_calls", ofCustomers: true},
	{name: "usage", ofCustomers: true},
	{name: "recent_usage", ofCustomers: true},
	{name: "operator_bans"},
}

// CountsTable has what accounts have used of their long limits.
const CountsTable = "counts"

// numbersTable has the number of the latest call. That outlasts the call, and is a billing system's cursor.
const numbersTable = "locks"

// Row is one of a table, in a form that any kind of books takes.
type Row struct {
	Table string
	// Data is a JSON object with each column but the namespace.
	Data []byte
}

// NeedsLasting reports whether only books that last take the rows of a table.
func NeedsLasting(name string) bool {
	return slices.ContainsFunc(tables, func(t table) bool { return t.name == name && t.needsLasting })
}

// IsEmpty reports whether the books have no keys, accounts, tokens, credit or usage.
func (b *Books) IsEmpty(ctx context.Context) (bool, error) { return hasNoCustomers(b.session(ctx)) }

func hasNoCustomers(s session) (bool, error) {
	for _, table := range tables {
		if !table.ofCustomers {
			continue
		}
		found, err := scalar[int64](s, `SELECT 1 FROM `+table.name+` WHERE namespace = $1 LIMIT 1`)
		if err != nil || found > 0 {
			return false, err
		}
	}
	return true, nil
}

// errStopped ends a dump whose reader wants no more.
var errStopped = errors.New("stopped")

// Dump yields the rows of the books as they stood at one moment; there is at least one. It holds
// up no writer, and its memory does not grow with books that last. After an error it yields no more.
func (b *Books) Dump(ctx context.Context) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		var held []Row
		err := b.snapshot(ctx, func(s session) error {
			if b.Lasts() {
				return dumpTables(s, func(row Row) bool { return yield(row, nil) })
			}
			// Books in memory have one connection, which must not wait for the reader.
			return dumpTables(s, func(row Row) bool {
				held = append(held, row)
				return true
			})
		})
		if err != nil && !errors.Is(err, errStopped) {
			yield(Row{}, err)
			return
		}
		for _, row := range held {
			if !yield(row, nil) {
				return
			}
		}
	}
}

// latestCall is the row of numbersTable.
type latestCall struct {
	Name   string `json:"name"`
	Number int64  `json:"number"`
}

func dumpTables(s session, yield func(Row) bool) error {
	number, err := scalar[int64](s, `SELECT number FROM locks WHERE namespace = $1 AND name = $2`, usageLock)
	if err != nil {
		return err
	}
	if !yield(Row{Table: numbersTable, Data: []byte(jsonText(latestCall{Name: usageLock, Number: number}))}) {
		return errStopped
	}
	for _, table := range tables {
		err = dumpTable(s, table.name, yield)
		if err != nil {
			return failure(err)
		}
	}
	return nil
}

func dumpTable(s session, name string, yield func(Row) bool) error {
	rows, err := s.conn.QueryContext(s.ctx, `SELECT * FROM `+name+` WHERE namespace = $1`, s.namespace)
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	if err != nil {
		return err
	}
	values := make([]any, len(columns))
	byName := map[string]any{}
	for i, column := range columns {
		values[i] = newValueFor(column)
		byName[column.Name()] = values[i]
	}
	delete(byName, "namespace")
	for rows.Next() {
		err = rows.Scan(values...)
		if err != nil {
			return err
		}
		if !yield(Row{Table: name, Data: []byte(jsonText(byName))}) {
			return errStopped
		}
	}
	return rows.Err()
}

// newValueFor points to a value of a column's type. Only numbers may be NULL.
func newValueFor(column *sql.ColumnType) any {
	switch column.DatabaseTypeName() {
	case "TEXT":
		return new(string)
	case "BOOL", "BOOLEAN":
		return new(bool)
	}
	return new(*int64)
}

// Load adds rows of a Dump to books that were empty. They are safe to send again. The Last part of an Import ends the load.
func (b *Books) Load(ctx context.Context, rows []Row) error {
	byTable := map[string][]Row{}
	for _, row := range rows {
		byTable[row.Table] = append(byTable[row.Table], row)
	}
	return b.transact(ctx, usageLock, func(s session) error {
		for _, name := range slices.Sorted(maps.Keys(byTable)) {
			err := loadTable(s, name, byTable[name])
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func loadTable(s session, name string, rows []Row) error {
	if name == numbersTable {
		return loadLatestCall(s, rows[0])
	}
	if !slices.ContainsFunc(tables, func(t table) bool { return t.name == name }) {
		return invalid.Errorf("the books have no table %.40q", name)
	}
	columns, err := columnsOf(s, name)
	if err != nil {
		return failure(err)
	}
	values := make([][]any, len(rows))
	for i, row := range rows {
		values[i], err = decodeRow(row.Data, columns)
		if err != nil {
			return invalid.Errorf("a row of %s is damaged: %w", name, err)
		}
	}
	return s.insert(`INSERT INTO `+name+` %s ON CONFLICT DO NOTHING`, values)
}

func loadLatestCall(s session, row Row) error {
	var latest latestCall
	err := json.Unmarshal(row.Data, &latest)
	if err != nil {
		return invalid.Errorf("a row of %s is damaged: %w", numbersTable, err)
	}
	_, err = s.exec(`UPDATE locks SET number = $3 WHERE namespace = $1 AND name = $2 AND number < $3`, usageLock, latest.Number)
	return err
}

// columnsOf lists those after the namespace, which is the first of every table.
func columnsOf(s session, table string) ([]*sql.ColumnType, error) {
	rows, err := s.conn.QueryContext(s.ctx, `SELECT * FROM `+table+` LIMIT 0`)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	if err != nil {
		return nil, err
	}
	return columns[1:], nil
}

func decodeRow(data []byte, columns []*sql.ColumnType) ([]any, error) {
	var fields map[string]json.RawMessage
	err := json.Unmarshal(data, &fields)
	if err != nil {
		return nil, err
	}
	values := make([]any, len(columns))
	for i, column := range columns {
		values[i] = newValueFor(column)
		err = json.Unmarshal(fields[column.Name()], values[i])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", column.Name(), err)
		}
	}
	return values, nil
}
