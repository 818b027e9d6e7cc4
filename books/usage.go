package books

import (
	"context"
	"fmt"
	"strings"
)

// Grouping says what, besides the account, the day and the meter, splits usage into rows.
type Grouping struct{ Model, Key, User, Plan bool }

// UsageQuery picks daily usage.
type UsageQuery struct {
	// Account and KeyID are "" for all.
	Account, KeyID string
	// From and To are the first and the last day, such as 2028-01-31, or "" for no bound.
	From, To string
	// OnlyPlan leaves out the meters of rules.
	OnlyPlan bool
	By       Grouping
	// After is the last row of the page before, or zero.
	After UsageGroup
	Limit int
}

// UsageGroup names a row of usage. What the query does not group by is "".
type UsageGroup struct {
	Account, Day string
	Meter
	Model, KeyID, User, Plan string
}

// Usage is what a group used. Amount includes Overage and Credit.
type Usage struct {
	UsageGroup
	Amount, Overage, Credit int64
}

// columns names those that the rows are grouped and ordered by, and points to their fields in a group.
func (by Grouping) columns(g *UsageGroup) (names []string, fields []any) {
	add := func(isWanted bool, name string, field *string) {
		if isWanted {
			names = append(names, name)
			fields = append(fields, field)
		}
	}
	names = []string{"account", "day", "rule", "money"}
	fields = []any{&g.Account, &g.Day, &g.Rule, &g.Money}
	add(by.Model, "model", &g.Model)
	add(by.Key, "key_id", &g.KeyID)
	add(by.User, "end_user", &g.User)
	add(by.Plan, "plan", &g.Plan)
	return names, fields
}

// conditions is a WHERE clause, and its arguments after the namespace.
type conditions struct {
	text string
	args []any
}

// and adds a comparison of some columns, such as "(account, day) >", with their values.
func (c conditions) and(comparison string, values ...any) conditions {
	c.text += fmt.Sprintf(" AND %s (%s)", comparison, placeholders(2+len(c.args), len(values)))
	c.args = append(c.args[:len(c.args):len(c.args)], values...)
	return c
}

func (q *UsageQuery) filter() conditions {
	c := conditions{text: ` FROM usage WHERE namespace = $1`}
	if q.Account != "" {
		c = c.and("account =", q.Account)
	}
	if q.KeyID != "" {
		c = c.and("key_id =", q.KeyID)
	}
	if q.From != "" {
		c = c.and("day >=", q.From)
	}
	if q.To != "" {
		c = c.and("day <=", q.To)
	}
	if q.OnlyPlan {
		c = c.and("(rule, money) =", "", false)
	}
	return c
}

// bounded compares the rows with an account's day, in the form for which both databases use their index.
func (q *UsageQuery) bounded(c conditions, operator string, bound *UsageGroup) conditions {
	if q.Account != "" {
		return c.and("day "+operator, bound.Day)
	}
	return c.and("(account, day) "+operator, bound.Account, bound.Day)
}

// Usage lists up to Limit rows, in the order of a group's fields, and reports whether more
// may follow. A page that sums many stored rows may be short, but is empty only at the end.
func (b *Books) Usage(ctx context.Context, q UsageQuery) (rows []Usage, more bool, err error) {
	s := b.session(ctx)

	// A database may group all that fits before it gives the first row. So a page
	// reads only as many whole days as have a few stored rows for each that it lists.
	later := q.bounded(q.filter(), ">", &q.After)
	ends, err := list(s, func(g *UsageGroup) []any { return []any{&g.Account, &g.Day} },
		fmt.Sprintf(`SELECT account, day %s ORDER BY account, day LIMIT 1 OFFSET %d`, later.text, 1000+2*q.Limit), later.args...)
	if err != nil {
		return nil, false, err
	}
	names, after := q.By.columns(&q.After)
	group := strings.Join(names, ", ")
	page := q.bounded(q.filter(), ">=", &q.After).and("("+group+") >", after...)
	if len(ends) > 0 {
		page = q.bounded(page, "<=", &ends[0])
	}

	columns := func(u *Usage) []any {
		_, fields := q.By.columns(&u.UsageGroup)
		return append(fields, &u.Amount, &u.Overage, &u.Credit)
	}
	rows, err = list(s, columns, fmt.Sprintf(`
		SELECT %[1]s, CAST(SUM(amount) AS BIGINT), CAST(SUM(overage) AS BIGINT), CAST(SUM(credit) AS BIGINT) %s
		GROUP BY %[1]s ORDER BY %[1]s LIMIT %[3]d`, group, page.text, q.Limit+1), page.args...)
	if len(rows) > q.Limit {
		return rows[:q.Limit], true, err
	}
	return rows, len(ends) > 0 && len(rows) > 0, err
}

// HasUsage reports whether the books have daily usage or a call of an account.
func (b *Books) HasUsage(ctx context.Context, account string) (bool, error) {
	return scalar[bool](b.session(ctx), `
		SELECT EXISTS (SELECT 1 FROM usage WHERE namespace = $1 AND account = $2)
			OR EXISTS (SELECT 1 FROM calls WHERE namespace = $1 AND account = $2)`, account)
}

// CountedUnder lists the records that have counts, and whose names start with that of an account's record under its plan.
func (b *Books) CountedUnder(ctx context.Context, planRecord string) ([]string, error) {
	// The name of any other of the account's records goes on with a colon, and ";" follows that.
	return list(b.session(ctx), func(record *string) []any { return []any{record} },
		`SELECT DISTINCT record FROM counts WHERE namespace = $1 AND record >= $2 AND record < $3 AND used <> 0`, planRecord, planRecord+";")
}
