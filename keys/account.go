package keys

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/plans/parsed"
)

// MaxParents is how many levels of parents an account may have.
const MaxParents = 4

// Account is an account's record. It applies to the account's keys, whatever their source.
type Account struct {
	Name string `json:"account"`
	// Plan replaces the plan of each key.
	Plan Text `json:"plan,omitempty"`
	// Limits and Rules override the plan's, as a key's do. A key's own come after them.
	Limits Text `json:"limits,omitempty"`
	Rules  Text `json:"rules,omitempty"`
	// Cap and Allow hold for all of the account's keys together, beside each key's own.
	Cap   Text `json:"cap,omitempty"`
	Allow Text `json:"allow,omitempty"`
	// Temporary is the newest raise, and Earlier has the others, oldest first. They override those in turn.
	Temporary Temporary   `json:"temporary,omitzero" doc:"The newest raise."`
	Earlier   []Temporary `json:"earlier_raises,omitempty" doc:"The other raises in force, oldest first."`
	// Renews is the billing date, and replaces that of each key.
	Renews Text `json:"renews,omitempty"`
	// PriceFactor replaces the plan's, which multiplies the cost of a call to a language model.
	PriceFactor Text `json:"price_factor,omitempty"`
	// Weight replaces the plan's, by which waiting callers share a counter.
	Weight Text `json:"weight,omitempty"`
	// Parent is an account that each request is also charged to.
	Parent Text `json:"parent,omitempty"`
	// Suspended is the reason why the account's requests are refused, or "".
	Suspended Text `json:"suspended,omitempty"`
}

// Temporary is a raise: limits that an account has until some time.
type Temporary struct {
	Limits Text `json:"limits,omitempty"`
	Rules  Text `json:"rules,omitempty"`
	Until  Text `json:"until,omitempty"`
	// UnpaidOnly outlasts the plan under which the raise was checked.
	UnpaidOnly bool `json:"unpaid_only,omitempty" doc:"Given by support. No such raise applies while they would change a limit that stands for money."`
}

func (t Temporary) overrides() parsed.Overrides {
	return parsed.Overrides{Limits: string(t.Limits), Rules: string(t.Rules)}
}

// end returns the zero time if there are no such limits.
func (t Temporary) end() time.Time {
	until, _ := t.Until.time("until") // It was checked before it was stored.
	return until
}

// accountOf reads a row, without the raises that have ended.
func accountOf(row books.Account) (*Account, error) {
	account := &Account{
		Name: row.Name, Plan: Text(row.Plan), Limits: Text(row.Limits), Rules: Text(row.Rules),
		Cap: Text(row.Cap), Allow: Text(row.Allow), Renews: Text(row.Renews), PriceFactor: Text(row.PriceFactor),
		Weight: Text(row.Weight), Parent: Text(row.Parent), Suspended: Text(row.Suspended),
	}
	if row.Raises == "" {
		return account, nil
	}
	var raises []Temporary
	err := json.Unmarshal([]byte(row.Raises), &raises)
	if err != nil {
		return nil, fmt.Errorf("the raises of account %q are damaged: %w", row.Name, err)
	}
	account.setRaises(raises)
	return account, nil
}

// Row returns the record as the books keep it.
func (a *Account) Row() books.Account {
	return books.Account{
		Name: a.Name, Plan: string(a.Plan), Limits: string(a.Limits), Rules: string(a.Rules),
		Cap: string(a.Cap), Allow: string(a.Allow), Renews: string(a.Renews), PriceFactor: string(a.PriceFactor),
		Weight: string(a.Weight), Parent: string(a.Parent), Suspended: string(a.Suspended), Raises: string(a.raiseList()),
	}
}

// recipe says how to build the plan of one of the account's keys.
func (a *Account) recipe(key keyFacts) planRecipe {
	renews, _ := a.Renews.time("renews") // It was checked before it was stored.
	// The billing day comes last, so that it moves the limits of every override.
	key.own.Renews = cmp.Or(parsed.AnniversaryOf(renews), key.own.Renews)
	return planRecipe{
		name: cmp.Or(string(a.Plan), key.plan),
		account: parsed.Overrides{
			Limits: string(a.Limits), Rules: string(a.Rules), Cap: string(a.Cap), Allow: string(a.Allow),
			PriceFactor: string(a.PriceFactor), Weight: string(a.Weight),
		},
		raises: a.raiseList(),
		key:    key.own,
	}
}

// sourcedKey is a key with where it comes from.
type sourcedKey struct {
	keyFacts
	source string
}

// keysOf returns the keys of an account that plangate can name: its static keys,
// then its newest managed keys, then its latest lookup or token.
func (d *Directory) keysOf(ctx context.Context, account string) ([]sourcedKey, error) {
	if d.managed.books == nil {
		return d.keysAround(ctx, account, nil)
	}
	rows, err := d.managed.books.NewestKeys(ctx, account, newestKeys)
	if err != nil {
		return nil, err
	}
	inBooks := make([]keyFacts, len(rows))
	for i, row := range rows {
		inBooks[i] = factsOf(row)
	}
	return d.keysAround(ctx, account, inBooks)
}

// keysAround is keysOf, given the managed keys.
func (d *Directory) keysAround(ctx context.Context, account string, inBooks []keyFacts) (keys []sourcedKey, err error) {
	for _, static := range d.static.byAccount()[account] {
		keys = append(keys, sourcedKey{static.facts(), fromPolicy})
	}
	for _, key := range inBooks {
		keys = append(keys, sourcedKey{key, fromBooks})
	}
	if !d.hasOutsideKeys() {
		return keys, nil
	}
	note, err := d.notedAccount(ctx, account)
	key, unreadable := note.facts(note.ID)
	if unreadable == nil {
		key.account = account
		keys = append(keys, sourcedKey{key, cmp.Or(note.From, fromLookup)})
	}
	return keys, err
}

// leadingKey returns the key that stands for an account: the first of keysOf
// whose plan the policy has. Keys that still work come first.
func (d *Directory) leadingKey(ctx context.Context, account string) (leading keyFacts, found bool, err error) {
	for _, static := range d.static.byAccount()[account] {
		if !hasPassed(static.Expires) {
			return static.facts(), true, nil
		}
	}
	inBooks, err := d.managed.keysOf(ctx, account)
	if err != nil {
		return keyFacts{}, false, err
	}
	keys, err := d.keysAround(ctx, account, inBooks)
	if err != nil {
		return keyFacts{}, false, err
	}
	for _, key := range keys {
		_, err := d.buildPlan(planRecipe{name: key.plan, key: key.own})
		if err != nil || key.plan == "" {
			continue
		}
		if key.ended() == nil {
			return key.keyFacts, true, nil
		}
		if !found {
			leading = key.keyFacts
			found = true
		}
	}
	return leading, found, nil
}

// GrantOf returns what an account may do, or nil if no plan is known for it.
// Where its keys differ, that is by its first static key, or else its newest
// managed key, or else its latest lookup or token. The grant has no ID.
func (d *Directory) GrantOf(ctx context.Context, account string) (*Grant, error) {
	key, found, err := d.leadingKey(ctx, account)
	if err != nil {
		return nil, err
	}
	// A key's cap and allow say nothing of its account.
	key.own.Cap = ""
	key.own.Allow = ""
	r, err := d.resolve(ctx, keyFacts{account: account, plan: key.plan, own: key.own})
	if err != nil {
		return nil, err
	}
	if !found && !d.managed.hasRecord(account) && r.Plan.Name == "" {
		return nil, nil
	}
	return &r.Grant, nil
}
