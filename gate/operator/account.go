package operator

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/gate/history"
	"github.com/plangate/plangate/gate/internal/records"
	"github.com/plangate/plangate/keys"
)

// ErrNoAccount says that nothing is known of an account.
var ErrNoAccount = errors.New("nothing is known of this account; check its spelling and letter case")

// AccountPage is all that is known of an account.
type AccountPage struct {
	Record    *keys.Account   `json:"record"`
	Usage     *gate.Usage     `json:"usage,omitempty" doc:"It has the parents' limits too. Absent if no plan is known for the account."`
	Keys      []AccountKey    `json:"keys" doc:"Its static keys, its 50 newest managed keys, and its latest lookup or token."`
	Parents   []*keys.Account `json:"parents" doc:"The accounts that are also charged, nearest first."`
	Children  []string        `json:"children"`
	Credit    []Balance       `json:"credit"`
	Bans      []Ban           `json:"bans"`
	Warnings  []string        `json:"warnings,omitempty" doc:"What keeps the account's requests from being decided."`
	Refusals  []Refusal       `json:"refusals" doc:"The latest 10 of the last day, newest first."`
	Obstacles []gate.Obstacle `json:"obstacles,omitempty" doc:"The refusals that its keys would get now."`

	KeepsDays bool `json:"keeps_days" doc:"The server keeps daily usage, at /v1/usage/detail."`
	HasBooks  bool `json:"has_books" doc:"The server has books, and so keeps calls and the audit trail."`
}

// AccountKey is one of an account's keys.
type AccountKey struct {
	keys.KnownKey
	OwnLimits []gate.LimitStatus `json:"own_limits,omitempty" doc:"Those that the account's usage does not show: under another plan, its own, or of a rule by key."`
}

// Account reads an account's record, keys, limits, parents, credit, bans and refusals. It spends nothing.
func (o *Operator) Account(ctx context.Context, name string, refusals *RefusalLog) (AccountPage, error) {
	record, err := o.manager().Account(ctx, name)
	if err != nil {
		return AccountPage{}, err
	}
	children, err := o.manager().Children(ctx, name)
	if err != nil {
		return AccountPage{}, err
	}
	page := AccountPage{Record: record, Children: append([]string{}, children...)}
	page.KeepsDays = history.KeepsDays(o.gate.Policy(), o.books())
	page.HasBooks = o.books() != nil
	page.Credit, err = o.Balances(ctx, name)
	if errors.Is(err, books.ErrNone) {
		page.Credit = []Balance{}
	} else if err != nil {
		return AccountPage{}, err
	}
	page.Bans, err = o.BansOf(ctx, gate.Subject{Account: name})
	if err != nil {
		return AccountPage{}, err
	}
	page.Usage, err = o.usageOf(ctx, name)
	if err != nil {
		// The store has just answered, so the cause is likely to be in the record, which the page shows.
		page.Warnings = append(page.Warnings, "Its limits cannot be read: "+err.Error())
	}
	page.Keys, err = o.keysOf(ctx, record, page.Usage)
	if err != nil {
		return AccountPage{}, err
	}
	page.Parents, err = o.parentsOf(ctx, record)
	if err != nil {
		return AccountPage{}, err
	}
	page.Refusals, err = refusals.Latest(ctx, name)
	if err != nil {
		return AccountPage{}, err
	}
	page.Obstacles, err = o.gate.Obstacles(ctx, page.obstacleQuery())
	if err == nil && page.isEmpty() {
		err = o.checkHasRecords(ctx, name)
	}
	return page, err
}

// obstacleQuery asks about each of the account's keys, and about requests like those that were last refused.
func (p *AccountPage) obstacleQuery() gate.ObstacleQuery {
	query := gate.ObstacleQuery{Subject: gate.Subject{Account: p.Record.Name}, Needs: map[string]int64{}}
	for _, key := range p.Keys {
		query.KeyIDs = append(query.KeyIDs, key.ID)
	}
	for _, refusal := range slices.Backward(p.Refusals) {
		if refusal.Needed > 0 {
			query.Needs[refusal.Limit] = refusal.Needed
		}
	}
	return query
}

// checkHasRecords fails with ErrNoAccount unless an account has counters in the store, or usage in the books.
func (o *Operator) checkHasRecords(ctx context.Context, account string) error {
	names, err := o.store.Names(ctx, o.names().Account(account, records.Plan).Name, "", 1)
	if err != nil || len(names) > 0 {
		return err
	}
	if o.books() == nil {
		return ErrNoAccount
	}
	hasUsage, err := o.books().HasUsage(ctx, account)
	if err == nil && !hasUsage {
		return ErrNoAccount
	}
	return err
}

func (p *AccountPage) isEmpty() bool {
	return p.Record.Equal(&keys.Account{Name: p.Record.Name}) && p.Usage == nil && len(p.Keys)+len(p.Credit)+len(p.Bans) == 0
}

// usageOf returns nil for an account of which no plan is known.
func (o *Operator) usageOf(ctx context.Context, account string) (*gate.Usage, error) {
	usage, err := o.gate.Usage(ctx, gate.Subject{Account: account})
	if errors.Is(err, gate.ErrNoPlan) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return &usage, nil
}

func (o *Operator) keysOf(ctx context.Context, account *keys.Account, shared *gate.Usage) ([]AccountKey, error) {
	known, err := o.manager().KeysOf(ctx, account)
	if err != nil {
		return nil, err
	}
	all := make([]AccountKey, len(known))
	err = inParallel(ctx, len(known), func(ctx context.Context, i int) error {
		all[i].KnownKey = known[i]
		grant, _ := o.gate.Keys().FindByID(ctx, known[i].ID)
		if grant == nil {
			// A key that has ended, or whose plan is gone, has no limits. Its status or warning says so.
			return nil
		}
		usage, err := o.gate.KeyUsage(ctx, grant)
		all[i].OwnLimits = slices.DeleteFunc(usage.Limits, func(limit gate.LimitStatus) bool { return shows(shared, limit) })
		return err
	})
	return all, err
}

// shows reports whether a usage, which may be nil, has a limit.
func shows(usage *gate.Usage, limit gate.LimitStatus) bool {
	return usage != nil && slices.ContainsFunc(usage.Limits, func(other gate.LimitStatus) bool {
		return other.Name == limit.Name && other.Model == limit.Model && other.Parent == limit.Parent && other.Limit == limit.Limit
	})
}

func (o *Operator) parentsOf(ctx context.Context, account *keys.Account) ([]*keys.Account, error) {
	parents := []*keys.Account{}
	for account.Parent != "" && len(parents) < keys.MaxParents {
		var err error
		account, err = o.manager().Account(ctx, string(account.Parent))
		if err != nil {
			return nil, err
		}
		parents = append(parents, account)
	}
	return parents, nil
}

func unknownAccount(account string) string {
	const advice = `Check its spelling and letter case, and leave out any "account:".`
	return fmt.Sprintf("No key of the account %q is known. %s", account, advice)
}

// WarnIfUnknown returns "" for an address, and for an account that is known. An
// unknown one is no error, as a lookup may yet give it.
func (o *Operator) WarnIfUnknown(ctx context.Context, s gate.Subject) string {
	if s.Account == "" {
		return ""
	}
	grant, err := o.gate.Keys().GrantOf(ctx, s.Account)
	if err != nil || grant != nil {
		return ""
	}
	return unknownAccount(s.Account)
}

// Warnings says where an account's keys do not get what its record says.
func (o *Operator) Warnings(ctx context.Context, account *keys.Account) []string {
	known, err := o.manager().KeysOf(ctx, account)
	if err != nil {
		return []string{"Its keys could not be checked: " + err.Error()}
	}
	children, err := o.manager().Children(ctx, account.Name)
	if err == nil && len(known)+len(children) == 0 {
		return []string{unknownAccount(account.Name)}
	}
	var warnings []string
	for _, key := range known {
		if key.Warning != "" {
			warnings = append(warnings, fmt.Sprintf("Key %s (%s): %s.", key.ID, key.Source, key.Warning))
		}
	}
	return warnings
}
