package admin

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/plangate/plangate/store"
)

// MaxPage is the most items that a page may be asked for.
const MaxPage = 100_000

// Page is part of a list. Next is the cursor of the rest, or empty at the end.
type Page[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next,omitempty"`
}

// newPage gives a page with no items an empty list, where JSON would have null.
func newPage[T any](items []T, next string) Page[T] {
	if items == nil {
		items = []T{}
	}
	return Page[T]{Items: items, Next: next}
}

func pageLimit(r *http.Request) (int, error) {
	limit, err := strconv.Atoi(cmp.Or(r.URL.Query().Get("limit"), "100"))
	if err != nil || limit < 1 || limit > MaxPage {
		return 0, invalid{fmt.Errorf("limit is from 1 to %d", MaxPage)}
	}
	return limit, nil
}

// pageOf cuts a page from a list that is sorted by position. The cursor is the
// last position shown, so changes between pages shift nothing.
func pageOf[T any](r *http.Request, list func() ([]T, error), position func(T) string) (Page[T], error) {
	limit, err := pageLimit(r)
	if err != nil {
		return Page[T]{}, err
	}
	after, err := base64.RawURLEncoding.DecodeString(r.URL.Query().Get("cursor"))
	if err != nil {
		return Page[T]{}, store.ErrBadCursor
	}
	items, err := list()
	page := Page[T]{Items: slices.DeleteFunc(append([]T{}, items...), func(item T) bool { return position(item) <= string(after) })}
	if len(page.Items) > limit {
		page.Items, page.Next = page.Items[:limit], base64.RawURLEncoding.EncodeToString([]byte(position(page.Items[limit-1])))
	}
	return page, err
}
