package keys

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/internal/invalid"
	"github.com/plangate/plangate/internal/keytext"
	"github.com/plangate/plangate/store"
)

// KeyQuery picks a page of managed keys.
type KeyQuery = books.KeyQuery

// maxCounted is the most keys that Count counts.
const maxCounted = 10_000

// Search returns a page of managed keys, and the After of the next page or "".
func (m *Manager) Search(ctx context.Context, query KeyQuery) (records []*Record, next string, err error) {
	err = m.checkQuery(&query)
	if err != nil {
		return nil, "", err
	}
	limit := query.Limit
	query.Limit++
	rows, err := m.books.SearchKeys(ctx, query)
	if len(rows) > limit {
		rows = rows[:limit]
		next = rows[limit-1].ID
	}
	for _, row := range rows {
		records = append(records, recordOf(row))
	}
	return records, next, err
}

// Count counts the keys on all pages of a query. It returns nil if they are more than 10,000.
func (m *Manager) Count(ctx context.Context, query KeyQuery) (*int, error) {
	err := m.checkQuery(&query)
	if err != nil {
		return nil, err
	}
	count, err := m.books.CountKeys(ctx, query, maxCounted+1)
	if err != nil || count > maxCounted {
		return nil, err
	}
	return &count, nil
}

func (m *Manager) checkQuery(query *KeyQuery) error {
	query.Search = strings.TrimSpace(query.Search)
	if !slices.Contains([]string{"", books.KeyActive, books.KeyExpired, books.KeyRevoked}, query.Status) {
		return invalid.Errorf("status is active, expired or revoked")
	}
	if query.After != "" && !IsID(query.After) {
		return store.ErrBadCursor
	}
	return cmp.Or(checkFilters(query.Search, query.Account, query.Plan), m.books.CheckLasting())
}

// checkFilters refuses text that no name can contain, and that a database may not take.
func checkFilters(filters ...string) error {
	for _, filter := range filters {
		if keytext.CheckAccount(filter) != nil {
			return invalid.Errorf("a search or filter is up to 200 bytes of UTF-8 text, with no control characters")
		}
	}
	return nil
}

// compareAccounts orders names as Accounts lists them.
func compareAccounts(a, b string) int {
	return cmp.Or(strings.Compare(strings.ToLower(a), strings.ToLower(b)), strings.Compare(a, b))
}

// Accounts returns up to limit accounts that have a record, or a static or
// managed key. They are those after one account whose names contain search.
// Letter case counts neither in the search nor in the order.
func (m *Manager) Accounts(ctx context.Context, search, after string, limit int) (names []string, err error) {
	err = checkFilters(search, after)
	if err != nil {
		return nil, err
	}
	search = strings.ToLower(search)
	static := m.directory.static.accounts()
	start, _ := slices.BinarySearchFunc(static, after, compareAccounts)
	for _, name := range static[start:] {
		if len(names) < limit && name != after && strings.Contains(strings.ToLower(name), search) {
			names = append(names, name)
		}
	}
	if m.books == nil {
		return names, nil
	}
	inBooks, err := m.books.SearchAccounts(ctx, search, after, limit)
	names = append(names, inBooks...)
	slices.SortFunc(names, compareAccounts)
	names = slices.Compact(names)
	return names[:min(len(names), limit)], err
}

// Unlisted returns those of some accounts that Accounts does not list.
func (m *Manager) Unlisted(ctx context.Context, accounts []string) (unlisted []string, err error) {
	var inBooks []string
	if m.books != nil {
		inBooks, err = m.books.AccountsAmong(ctx, accounts)
	}
	static := m.directory.static.byAccount()
	for _, account := range accounts {
		if static[account] == nil && !slices.Contains(inBooks, account) {
			unlisted = append(unlisted, account)
		}
	}
	return unlisted, err
}

// HasOutsideKeys reports whether a lookup or a token can name an account that Accounts does not list.
func (m *Manager) HasOutsideKeys() bool { return m.directory.hasOutsideKeys() }

func (d *Directory) hasOutsideKeys() bool { return d.source != nil || d.policy.JWT != nil }
