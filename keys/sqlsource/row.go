package sqlsource

import (
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/plangate/plangate/keys"
)

// readAnswer returns nil if there is no row.
func readAnswer(rows *sql.Rows) (*keys.Answer, error) {
	a := new(keys.Answer)
	unused := map[string]*keys.Text{
		"plan": &a.Plan, "account": &a.Account, "limits": &a.Limits, "rules": &a.Rules,
		"cap": &a.Cap, "allow": &a.Allow, "renews": &a.Renews, "expires": &a.Expires,
	}
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	cells := make([]any, len(columns))
	statuses := make([]keys.Text, len(columns))
	for i, column := range columns {
		name := strings.ToLower(column)
		switch {
		case unused[name] != nil:
			cells[i] = (*cell)(unused[name])
			delete(unused, name)
		case keys.IsStatusField(name):
			cells[i] = (*cell)(&statuses[i])
		default:
			return nil, fmt.Errorf("the query returns the column %q; name its columns plan, account, limits, rules, "+
				"cap, allow, renews, expires, revoked or active, each at most once", column)
		}
	}
	if !rows.Next() {
		return nil, rows.Err()
	}
	err = rows.Scan(cells...)
	if err != nil {
		return nil, err
	}
	if rows.Next() {
		return nil, errors.New("the query returns more than one row")
	}
	for i, column := range columns {
		err = a.ReadStatus(column, statuses[i])
		if err != nil {
			return nil, err
		}
	}
	for _, field := range []*keys.Text{&a.Limits, &a.Rules, &a.Cap, &a.Allow} {
		if *field == "null" { // JSON's.
			*field = ""
		}
	}
	for _, field := range []*keys.Text{&a.Renews, &a.Expires} {
		// These are how PostgreSQL and MySQL say "never".
		if *field == "infinity" || strings.HasPrefix(string(*field), "0000-00-00") {
			*field = ""
		}
	}
	return a, rows.Err()
}

// cell is a value of any SQL type, as text. NULL is "".
type cell keys.Text

func (c *cell) Scan(value any) error {
	switch v := value.(type) {
	case time.Time:
		// Replicas must agree on the day, whatever their own zones.
		value = v.UTC()
	case float64:
		value = strconv.FormatFloat(v, 'f', -1, 64)
	}
	var text sql.NullString
	err := text.Scan(value)
	*c = cell(strings.TrimSpace(text.String))
	return err
}
