package books

import (
	"database/sql"
	"encoding/json"
	"time"
)

// timeColumn reads Unix milliseconds as a time in UTC, and 0 as the zero time.
type timeColumn struct{ to *time.Time }

// Scan implements sql.Scanner.
func (c timeColumn) Scan(value any) error {
	var number sql.NullInt64
	err := number.Scan(value)
	if number.Int64 != 0 {
		*c.to = time.UnixMilli(number.Int64).UTC()
	}
	return err
}

// jsonColumn reads JSON.
type jsonColumn[Value any] struct{ to *Value }

// Scan implements sql.Scanner.
func (c jsonColumn[Value]) Scan(value any) error {
	var text sql.NullString
	err := text.Scan(value)
	if err != nil {
		return err
	}
	return json.Unmarshal([]byte(text.String), c.to)
}

// jsonText is for values made of strings and numbers, which always marshal.
func jsonText[Value any](value Value) string {
	text, _ := json.Marshal(value)
	return string(text)
}
