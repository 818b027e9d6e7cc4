package books

import (
	"database/sql/driver"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// This file has the statements on many rows. PostgreSQL takes the values as arrays, so a statement has one
// text and one plan for any number of rows. SQLite has no arrays.

// rowsPerStatement is for SQLite, which is slow to bind many arguments.
const rowsPerStatement = 16

// listAmong runs a query whose %s stands for a list of texts, as in "id IN (%s)".
func listAmong[Row any](s session, columns func(*Row) []any, query string, texts []string) ([]Row, error) {
	if s.kind == PostgreSQL && len(texts) > 0 {
		// Given a long list, PostgreSQL reads every row of a table that it has not analyzed yet.
		// This runs the query for one text after another, in one statement.
		const forEach = `SELECT found.* FROM unnest(CAST($2 AS TEXT[])) AS given (text), LATERAL (%s OFFSET 0) AS found`
		distinct := slices.Compact(slices.Sorted(slices.Values(texts)))
		return list(s, columns, fmt.Sprintf(forEach, fmt.Sprintf(query, "given.text")), distinct)
	}
	var all []Row
	for chunk := range slices.Chunk(texts, rowsPerStatement) {
		args := make([]any, len(chunk))
		for i, text := range chunk {
			args[i] = text
		}
		rows, err := list(s, columns, fmt.Sprintf(query, placeholders(2, len(chunk))), args...)
		if err != nil {
			return nil, err
		}
		all = append(all, rows...)
	}
	return all, nil
}

// insert runs a statement whose %s stands for some rows, as in "INSERT INTO bans %s". It puts the
// namespace before each row. If it updates on a conflict, no two rows may have one key.
func (s session) insert(statement string, rows [][]any) error {
	if s.kind == PostgreSQL && len(rows) > 0 {
		return s.insertArrays(statement, rows)
	}
	for chunk := range slices.Chunk(rows, rowsPerStatement) {
		tuples := make([]string, len(chunk))
		for i, row := range chunk {
			tuples[i] = "($1, " + placeholders(2+i*len(row), len(row)) + ")"
		}
		_, err := s.exec(fmt.Sprintf(statement, "VALUES "+strings.Join(tuples, ", ")), slices.Concat(chunk...)...)
		if err != nil {
			return err
		}
	}
	return nil
}

// insertArrays sends one array for each column.
func (s session) insertArrays(statement string, rows [][]any) error {
	var arrays []any
	var casts []string
	for column := range rows[0] {
		values := make([]driver.Value, len(rows))
		for i, row := range rows {
			var err error
			values[i], err = driver.DefaultParameterConverter.ConvertValue(row[column])
			if err != nil {
				return failure(err)
			}
		}
		array, itemType := arrayOf(values)
		arrays = append(arrays, array)
		casts = append(casts, fmt.Sprintf("CAST($%d AS %s[])", 2+column, itemType))
	}
	_, err := s.exec(fmt.Sprintf(statement, "SELECT $1, * FROM unnest("+strings.Join(casts, ", ")+")"), arrays...)
	return err
}

// arrayOf gives a column's values a type in Go, which the driver needs if it prepares no
// statement, and names their type in SQL. Only a column of numbers may have NULL.
func arrayOf(values []driver.Value) (array any, itemType string) {
	switch values[0].(type) {
	case string:
		return pointersTo[string](values), "TEXT"
	case bool:
		return pointersTo[bool](values), "BOOLEAN"
	}
	return pointersTo[int64](values), "BIGINT"
}

// pointersTo has nil for each NULL.
func pointersTo[Item any](values []driver.Value) []*Item {
	items := make([]Item, len(values))
	pointers := make([]*Item, len(values))
	for i, value := range values {
		if value != nil {
			items[i] = value.(Item)
			pointers[i] = &items[i]
		}
	}
	return pointers
}

// placeholders returns such as "$2, $3, $4".
func placeholders(first, count int) string {
	var text []byte
	for n := first; n < first+count; n++ {
		text = strconv.AppendInt(append(text, ", $"...), int64(n), 10)
	}
	return string(text[len(", "):])
}
