package keys

import (
	"context"
	"slices"
	"strings"

	"github.com/plangate/plangate/internal/invalid"
	"github.com/plangate/plangate/store"
)

// KeyQuery picks a page of managed keys. A filter that is empty lets all keys pass.
type KeyQuery struct {
	// Search is part of a key's account, name or ID, in any letter case.
	Search string
	// Account is a whole name. Status is "active", "expired" or "revoked".
	Account, Plan, Status string
	// NewestFirst replaces the order by account.
	NewestFirst bool
	// After is the ID of the last key on the page before.
	After string
	Limit int
}

// KeyPage is part of the keys that fit a KeyQuery.
type KeyPage struct {
	Records []*Record
	// Next is the After of the next page, or "" at the end.
	Next string
	// Total counts the keys on all pages.
	Total int
}

// Search returns a page of managed keys.
func (m *Manager) Search(ctx context.Context, query KeyQuery) (KeyPage, error) {
	if m.mirror.vault == nil {
		return KeyPage{}, store.ErrNoVault
	}
	if !slices.Contains([]string{"", statusActive, statusExpired, statusRevoked}, query.Status) {
		return KeyPage{}, invalid.Errorf("status is active, expired or revoked")
	}
	query.Search = strings.ToLower(strings.TrimSpace(query.Search))
	var page KeyPage
	var ids []string
	var badCursor error
	err := m.mirror.withCatalog(ctx, func(c *catalog) { ids, page, badCursor = c.search(query) })
	if err != nil {
		return KeyPage{}, err
	}
	if badCursor != nil {
		return KeyPage{}, badCursor
	}
	records, err := m.mirror.readRecords(ctx, ids)
	page.Records = slices.DeleteFunc(records, func(r *Record) bool { return r == nil })
	return page, err
}

// search returns the IDs on a page, and the page without its records.
func (c *catalog) search(query KeyQuery) (ids []string, page KeyPage, err error) {
	var fitting []*listedKey
	for _, key := range c.keys {
		if query.fits(key) {
			fitting = append(fitting, key)
		}
	}
	page.Total = len(fitting)
	order := byAccount
	if query.NewestFirst {
		order = newestFirst
		slices.SortFunc(fitting, order)
	}
	if query.After != "" {
		last := c.keysByID[query.After]
		if last == nil {
			return nil, page, store.ErrBadCursor
		}
		fitting = itemsAfter(fitting, last, order)
	}
	if len(fitting) > query.Limit {
		fitting = fitting[:query.Limit]
		page.Next = fitting[query.Limit-1].id
	}
	for _, key := range fitting {
		ids = append(ids, key.id)
	}
	return ids, page, nil
}

func (q *KeyQuery) fits(key *listedKey) bool {
	switch {
	case q.Account != "" && key.account.name != q.Account:
		return false
	case q.Plan != "" && !strings.EqualFold(key.plan.Value(), q.Plan):
		return false
	case q.Status != "" && statusOf(key.revoked, key.expires) != q.Status:
		return false
	}
	return strings.Contains(key.account.folded, q.Search) ||
		strings.Contains(key.label, q.Search) ||
		strings.HasPrefix(key.id, q.Search)
}

// itemsAfter returns the part of a sorted list that follows an item, which need not be in it.
func itemsAfter[T any](sorted []T, last T, order func(a, b T) int) []T {
	start, found := slices.BinarySearchFunc(sorted, last, order)
	if found {
		start++
	}
	return sorted[start:]
}

// Accounts returns up to limit accounts that have a record, or a static or
// managed key. They are those after one account whose names contain search.
// Letter case counts neither in the search nor in the order.
func (m *Manager) Accounts(ctx context.Context, search, after string, limit int) ([]string, error) {
	search = strings.ToLower(search)
	var found []foldedName
	collect := func(sorted []foldedName) {
		room := limit
		for _, account := range itemsAfter(sorted, fold(after), compareNames) {
			if room == 0 {
				break
			}
			if strings.Contains(account.folded, search) {
				found = append(found, account)
				room--
			}
		}
	}
	collect(m.directory.static.accounts())
	err := m.mirror.withCatalog(ctx, func(c *catalog) { collect(c.accounts) })
	if err != nil {
		return nil, err
	}
	slices.SortFunc(found, compareNames)
	found = slices.Compact(found)
	names := make([]string, min(len(found), limit))
	for i := range names {
		names[i] = found[i].name
	}
	return names, nil
}

// Unlisted returns those of some accounts that Accounts does not list.
func (m *Manager) Unlisted(ctx context.Context, accounts []string) (unlisted []string, err error) {
	static := m.directory.static.byAccount()
	err = m.mirror.withCatalog(ctx, func(c *catalog) {
		for _, account := range accounts {
			if !c.hasAccount[account] && static[account] == nil {
				unlisted = append(unlisted, account)
			}
		}
	})
	return unlisted, err
}

// HasOutsideKeys reports whether a lookup or a token can name an account that Accounts does not list.
func (m *Manager) HasOutsideKeys() bool { return m.directory.hasOutsideKeys() }

func (d *Directory) hasOutsideKeys() bool { return d.source != nil || d.policy.JWT != nil }
