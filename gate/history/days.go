package history

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/internal/invalid"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
)

// UsageDetail is what an account used of one meter and model on a day in UTC.
type UsageDetail struct {
	Date    string `json:"date"`
	Account string `json:"account"`
	Meter   string `json:"meter" doc:"plan, or a rule's name."`
	Model   string `json:"model" doc:"Empty if the meter reads none."`
	Amounts
	KeyID string `json:"key_id,omitempty" doc:"Only with by=key. A token has none."`
	User  string `json:"user,omitempty" doc:"Only with by=user: the end user whom the calls name."`
	Plan  string `json:"plan,omitempty" doc:"Only with by=plan: the account's plan at the time."`
}

// KeepsDays reports whether some books, which may be nil, get any daily usage. Those that
// last get what can be billed, also where the policy has no usage_history.
func KeepsDays(policy *plans.Policy, in *books.Books) bool {
	return in != nil && (policy.KeepUsage > 0 || in.Lasts())
}

// DetailOf shows a row of the books.
func DetailOf(policy *plans.Policy, row *books.Usage) UsageDetail {
	return UsageDetail{
		Date:    row.Day,
		Account: row.Account,
		Meter:   MeterName(policy, row.Meter),
		Model:   row.Model,
		Amounts: amountsOf(row.Meter, row.Amount, row.Overage, row.Credit),
		KeyID:   row.KeyID,
		User:    row.User,
		Plan:    row.Plan,
	}
}

// ReadGrouping reads a list such as "key,user,plan", which may be "". Rows are always split by model.
func ReadGrouping(list string) (books.Grouping, error) {
	by := books.Grouping{Model: true}
	for name := range strings.SplitSeq(list, ",") {
		switch strings.ToLower(strings.TrimSpace(name)) {
		case "":
		case "key", "key_id":
			by.Key = true
		case "user":
			by.User = true
		case "plan":
			by.Plan = true
		default:
			return by, invalid.Errorf("by takes key, user and plan, with commas between, and not %.40q", name)
		}
	}
	return by, nil
}

// Days reads a page of all meters' usage, and the position of the next page, or "".
func Days(ctx context.Context, from *books.Books, query Query, by books.Grouping) (rows []books.Usage, next string, err error) {
	return readDays(ctx, from, query, books.UsageQuery{By: by})
}

// PlanDays is like Days, with one row for the plan's meter on each day.
func PlanDays(ctx context.Context, from *books.Books, query Query) (rows []books.Usage, next string, err error) {
	return readDays(ctx, from, query, books.UsageQuery{OnlyPlan: true})
}

func readDays(ctx context.Context, from *books.Books, query Query, picked books.UsageQuery) (rows []books.Usage, next string, err error) {
	picked.Account = query.Account
	picked.KeyID = query.KeyID
	picked.From, picked.To = query.days()
	picked.Limit = query.Limit
	if query.After != "" {
		err = json.Unmarshal([]byte(query.After), &picked.After)
		after := &picked.After
		// PostgreSQL takes no NUL.
		if err != nil || strings.Contains(after.Account+after.Day+after.Rule+after.Model+after.KeyID+after.User+after.Plan, "\x00") {
			return nil, "", store.ErrBadCursor
		}
	}
	rows, more, err := from.Usage(ctx, picked)
	if err != nil || !more {
		return rows, "", err
	}
	position, err := json.Marshal(rows[len(rows)-1].UsageGroup)
	return rows, string(position), err
}
