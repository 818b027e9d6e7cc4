package admin

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"strconv"

	"github.com/plangate/plangate/gate/operator"
	"github.com/plangate/plangate/internal/invalid"
	"github.com/plangate/plangate/store"
)

// maxPage is the most items that a page may be asked for. Some lists give fewer.
const maxPage = 100_000

// Paging asks for one page of a list.
type Paging struct {
	Cursor string      `json:"cursor,omitempty" doc:"The next of the page before."`
	Limit  json.Number `json:"limit,omitempty" doc:"From 1 to 100000; 100 unless given."`
}

// StartAt asks for the largest page that starts at a cursor.
func (p *Paging) StartAt(cursor string) {
	*p = Paging{Cursor: cursor, Limit: json.Number(strconv.Itoa(maxPage))}
}

// read checks the cursor and the limit, and lowers the limit to most.
func (p Paging) read(most int) (operator.Paging, error) {
	limit, err := strconv.Atoi(cmp.Or(p.Limit.String(), "100"))
	if err != nil || limit < 1 || limit > maxPage {
		return operator.Paging{}, invalid.Errorf("limit is from 1 to %d", maxPage)
	}
	after, err := base64.RawURLEncoding.DecodeString(p.Cursor)
	if err != nil {
		return operator.Paging{}, store.ErrBadCursor
	}
	return operator.Paging{After: string(after), Limit: min(limit, most)}, nil
}

// newPage takes the position after which the next page starts, or "". It gives
// a page with no items an empty list, where JSON would have null.
func newPage[T any](items []T, next string) operator.Page[T] {
	if items == nil {
		items = []T{}
	}
	return operator.Page[T]{Items: items, Next: cursorOf(next)}
}

func cursorOf(position string) string { return base64.RawURLEncoding.EncodeToString([]byte(position)) }

// pageOf takes the results of one of an operator's lists.
func pageOf[T any](page operator.Page[T], err error) (operator.Page[T], error) {
	return newPage(page.Items, page.Next), err
}

// PageQuery asks for a page of one account's items, or of all.
type PageQuery struct {
	Account string `json:"account,omitempty"`
	Paging
}
