package admin

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"strconv"

	"github.com/plangate/plangate/gate/operator"
	"github.com/plangate/plangate/internal/invalid"
	"github.com/plangate/plangate/store"
)

// MaxPage is the most items that a page may be asked for. Some lists give fewer.
const MaxPage = 100_000

// Page is part of a list. Next is the cursor of the rest, or empty at the end.
type Page[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next,omitempty"`
	// Total counts the items on all pages, in a list that knows it.
	Total *int `json:"total,omitempty"`
}

// newPage takes the position after which the next page starts, or "". It gives
// a page with no items an empty list, where JSON would have null.
func newPage[T any](items []T, next string) Page[T] {
	if items == nil {
		items = []T{}
	}
	return Page[T]{Items: items, Next: base64.RawURLEncoding.EncodeToString([]byte(next))}
}

// pageOf takes the results of one of an operator's lists.
func pageOf[T any](page operator.Page[T], err error) (Page[T], error) {
	return newPage(page.Items, page.Next), err
}

// readPaging reads a list's cursor and limit, and lowers the limit to most.
func readPaging(r *http.Request, most int) (operator.Paging, error) {
	query := r.URL.Query()
	limit, err := strconv.Atoi(cmp.Or(query.Get("limit"), "100"))
	if err != nil || limit < 1 || limit > MaxPage {
		return operator.Paging{}, invalid.Errorf("limit is from 1 to %d", MaxPage)
	}
	after, err := base64.RawURLEncoding.DecodeString(query.Get("cursor"))
	if err != nil {
		return operator.Paging{}, store.ErrBadCursor
	}
	return operator.Paging{After: string(after), Limit: min(limit, most)}, nil
}
