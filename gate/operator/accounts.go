package operator

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/plangate/plangate/gate/internal/records"
	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/store"
)

// AccountQuery picks accounts.
type AccountQuery struct {
	// Search is part of a name in any letter case, or the ID of a key.
	Search string
	// Near, if not 0, leaves out the accounts that have used less than this share of each limit.
	Near float64
	// Top, if not 0, keeps only so many: those that used the most, largest first. Where the
	// books cannot rank all accounts, they are those of the page.
	Top int
	// Meter is the one whose use is shown and ranked: a rule's name, or "" for the plan.
	Meter string
	// Limit is how many accounts the page looks at, before Near and Top apply.
	Paging
}

// Accounts lists accounts with their usage. First come those that have a record,
// or a static or managed key, by name. Then come those of a lookup or a token
// that have counters or daily usage.
func (o *Operator) Accounts(ctx context.Context, query AccountQuery) (Page[AccountSummary], error) {
	m, err := findMeter(o.gate.Policy(), query.Meter)
	if err != nil {
		return Page[AccountSummary]{}, err
	}
	query.Search = strings.TrimSpace(query.Search)
	var names Page[string]
	if o.canRank(query) {
		names.Items, err = o.findLargest(ctx, m, query.Top)
	} else {
		names, err = o.findAccounts(ctx, query.Search, query.Paging)
	}
	if err != nil {
		return Page[AccountSummary]{}, err
	}
	summaries, err := o.summarize(ctx, names.Items, m)
	if err != nil {
		return Page[AccountSummary]{}, err
	}
	summaries = slices.DeleteFunc(summaries, func(s AccountSummary) bool { return s.Share < query.Near })
	err = o.setRecentUsage(ctx, summaries, m)
	if err != nil {
		return Page[AccountSummary]{}, err
	}
	if query.Top > 0 {
		summaries = Largest(summaries, query.Top)
	}
	return Page[AccountSummary]{Items: summaries, Next: names.Next}, nil
}

// hasHistory reports whether the books have each account's recent usage.
func (o *Operator) hasHistory() bool { return o.books() != nil && o.gate.Policy().KeepUsage > 0 }

// maxRanked is the most accounts that the books rank. Each is then read from the store.
const maxRanked = 2000

// canRank reports whether the books can pick the accounts of a query.
func (o *Operator) canRank(query AccountQuery) bool {
	isFiltered := query.Search != "" || query.Near > 0 || query.After != ""
	return o.hasHistory() && !isFiltered && query.Top > 0 && query.Top <= maxRanked
}

// findLargest returns the accounts that have used most. If those are too few, the first of the others follow.
func (o *Operator) findLargest(ctx context.Context, m meter, count int) (names []string, err error) {
	now, err := o.store.Now(ctx)
	if err != nil {
		return nil, err
	}
	err = o.flush(ctx)
	if err != nil {
		return nil, err
	}
	largest, err := o.books().TopAccounts(ctx, m.stored, now, count)
	for _, usage := range largest {
		names = append(names, usage.Account)
	}
	if err != nil || len(names) == count {
		return names, err
	}
	first, err := o.findAccounts(ctx, "", Paging{Limit: count})
	for _, name := range first.Items {
		if len(names) < count && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names, err
}

// Largest sorts accounts by what they used, largest first, and returns the first count.
func Largest(summaries []AccountSummary, count int) []AccountSummary {
	used := func(s AccountSummary) float64 {
		amount, _ := s.Used.Float64() // It is a number.
		return amount
	}
	slices.SortStableFunc(summaries, func(a, b AccountSummary) int { return cmp.Compare(used(b), used(a)) })
	return summaries[:min(count, len(summaries))]
}

// A cursor is one of these, and the last account of its part of the list.
const (
	afterListed   = "listed:"
	afterUnlisted = "unlisted:"
)

func (o *Operator) findAccounts(ctx context.Context, search string, paging Paging) (Page[string], error) {
	after, isUnlisted := strings.CutPrefix(paging.After, afterUnlisted)
	if isUnlisted {
		return o.findUnlisted(ctx, search, after, paging.Limit)
	}
	after, isListed := strings.CutPrefix(paging.After, afterListed)
	if !isListed && paging.After != "" {
		return Page[string]{}, store.ErrBadCursor
	}
	if keys.IsID(strings.ToLower(search)) {
		account, err := o.manager().AccountOfKey(ctx, strings.ToLower(search))
		if err != nil || account != "" {
			return Page[string]{Items: []string{account}}, err
		}
	}

	listed, err := o.manager().Accounts(ctx, search, after, paging.Limit+1)
	if err != nil {
		return Page[string]{}, err
	}
	if len(listed) > paging.Limit {
		return Page[string]{Items: listed[:paging.Limit], Next: afterListed + listed[paging.Limit-1]}, nil
	}
	if !o.manager().HasOutsideKeys() {
		return Page[string]{Items: listed}, nil
	}
	page, err := o.findUnlisted(ctx, search, "", paging.Limit-len(listed))
	page.Items = append(listed, page.Items...)
	return page, err
}

// maxSearched is the most accounts in the store that one page looks through.
const maxSearched = 20_000

// findUnlisted finds accounts that only the store's records tell of. after is spelt as in a record's name.
func (o *Operator) findUnlisted(ctx context.Context, search, after string, limit int) (Page[string], error) {
	search = strings.ToLower(search)
	var page Page[string]
	for searched := 0; searched < maxSearched && len(page.Items) < limit; {
		wanted := min(limit-len(page.Items), namesPerRead)
		if search != "" {
			wanted = namesPerRead
		}
		stored, err := store.Accounts(ctx, o.store, o.gate.Policy().Namespace, after, wanted)
		if err != nil {
			return page, err
		}
		searched += len(stored)

		var fitting []string
		spellings := map[string]string{}
		for _, spelling := range stored {
			owner, _ := records.Parse(o.names().AccountsPrefix() + spelling + "}")
			if strings.Contains(strings.ToLower(owner.Account), search) {
				fitting = append(fitting, owner.Account)
				spellings[owner.Account] = spelling
			}
		}
		unlisted, err := o.manager().Unlisted(ctx, fitting)
		if err != nil {
			return page, err
		}
		page.Items = append(page.Items, unlisted...)
		if len(page.Items) > limit {
			return Page[string]{Items: page.Items[:limit], Next: afterUnlisted + spellings[page.Items[limit-1]]}, nil
		}
		if len(stored) < wanted {
			return page, nil
		}
		after = stored[len(stored)-1]
	}
	page.Next = afterUnlisted + after
	return page, nil
}
