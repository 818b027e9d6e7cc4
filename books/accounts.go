package books

import (
	"context"
	"strings"
)

// Account is a row of the table accounts.
type Account struct {
	Name, Plan, Limits, Rules, Cap, Allow string
	// Raises is a JSON list, or "".
	Raises                                         string
	Renews, PriceFactor, Weight, Parent, Suspended string
	// Changed is the number of the row's latest change, or 0 for an account that was never saved.
	Changed int64
}

const selectAccounts = `SELECT name, plan, limits, rules, cap, allow, raises,
	renews, price_factor, weight, parent, suspended, changed FROM accounts`

func accountColumns(a *Account) []any {
	return []any{
		&a.Name, &a.Plan, &a.Limits, &a.Rules, &a.Cap, &a.Allow, &a.Raises,
		&a.Renews, &a.PriceFactor, &a.Weight, &a.Parent, &a.Suspended, &a.Changed,
	}
}

func (a Account) values() []any {
	return []any{
		a.Name, a.Plan, a.Limits, a.Rules, a.Cap, a.Allow, a.Raises,
		a.Renews, a.PriceFactor, a.Weight, a.Parent, a.Suspended, a.Changed, strings.ToLower(a.Name),
	}
}

// writeAccounts adds or replaces accounts.
func writeAccounts(s session, accounts []Account) error {
	number, err := drawChanges(s, len(accounts))
	if err != nil {
		return err
	}
	rows := make([][]any, len(accounts))
	for i, account := range accounts {
		account.Changed = number + int64(i)
		rows[i] = account.values()
	}
	return s.insert(`
		INSERT INTO accounts %s ON CONFLICT (namespace, name) DO UPDATE SET
		plan = excluded.plan, limits = excluded.limits, rules = excluded.rules, cap = excluded.cap, allow = excluded.allow,
		raises = excluded.raises, renews = excluded.renews, price_factor = excluded.price_factor, weight = excluded.weight,
		parent = excluded.parent, suspended = excluded.suspended, changed = excluded.changed`, rows)
}

// Account returns an account's row. Where there is none, it has only the name.
func (b *Books) Account(ctx context.Context, name string) (Account, error) {
	rows, err := list(b.session(ctx), accountColumns, selectAccounts+` WHERE namespace = $1 AND name = $2`, name)
	if len(rows) == 0 {
		return Account{Name: name}, err
	}
	return rows[0], nil
}

// Children lists the accounts whose parent is this one, in order.
func (b *Books) Children(ctx context.Context, parent string) ([]string, error) {
	return list(b.session(ctx), nameColumn,
		`SELECT name FROM accounts WHERE namespace = $1 AND parent = $2 AND parent <> '' ORDER BY name`, parent)
}

// LevelsBelow counts the levels of children under an account, and stops at most.
func (b *Books) LevelsBelow(ctx context.Context, account string, most int) (int, error) {
	return scalar[int](b.session(ctx), `
		WITH RECURSIVE below (name, level) AS (
			SELECT name, 1 FROM accounts WHERE namespace = $1 AND parent = $2 AND parent <> ''
			UNION ALL
			SELECT accounts.name, level + 1 FROM below, accounts
			WHERE namespace = $1 AND parent = below.name AND parent <> '' AND level < $3
		)
		SELECT COALESCE(MAX(level), 0) FROM below`, account, most)
}

// SearchAccounts lists up to limit accounts that follow one and whose names contain search.
// Letter case counts neither in the search nor in the order.
func (b *Books) SearchAccounts(ctx context.Context, search, after string, limit int) ([]string, error) {
	return list(b.session(ctx), nameColumn, `
		SELECT name FROM accounts WHERE namespace = $1 AND name_lower LIKE $2 ESCAPE '\' AND (name_lower, name) > ($3, $4)
		ORDER BY name_lower, name LIMIT $5`,
		containing(strings.ToLower(search)), strings.ToLower(after), after, limit)
}

// AccountsAmong returns those of some accounts that have a row, in no order.
func (b *Books) AccountsAmong(ctx context.Context, names []string) ([]string, error) {
	return listAmong(b.session(ctx), nameColumn, `SELECT name FROM accounts WHERE namespace = $1 AND name IN (%s)`, names)
}
