package operator

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/gate/internal/records"
	"github.com/plangate/plangate/store/ledger"
)

// ErrNoHistory says that the policy does not keep daily usage.
var ErrNoHistory = errors.New("the policy keeps no daily usage; set usage_history, such as usage_history: 90d")

// DailyUsage is what an account's admitted requests cost its plan on a day in UTC.
type DailyUsage struct {
	Date    string `json:"date"`
	Account string `json:"account"`
	Cost    int64  `json:"cost"`
}

// History lists the days from one date to another, both included, by date and
// then account. An account of "" stands for all.
func (o Operator) History(ctx context.Context, account string, from, to time.Time) ([]DailyUsage, error) {
	policy := o.gate.Policy()
	if policy.KeepUsage == 0 {
		return nil, ErrNoHistory
	}
	names := records.For(policy)
	prefix := names.AccountsPrefix()
	if account != "" {
		prefix = names.Account(account, records.Plan).Name
	}
	first, last := from.Format(time.DateOnly), to.Format(time.DateOnly)
	// A scan may visit a record twice.
	days := map[records.Parsed]DailyUsage{}
	err := o.summaries(ctx, prefix, ":"+records.Day, func(name records.Parsed, summary ledger.Summary) {
		date, isDay := strings.CutPrefix(name.Rule, records.Day)
		if isDay && date >= first && date <= last && summary.Used > 0 {
			days[name] = DailyUsage{date, name.Account, summary.Used}
		}
	})
	return slices.SortedFunc(maps.Values(days), func(a, b DailyUsage) int {
		return cmp.Or(cmp.Compare(a.Date, b.Date), cmp.Compare(a.Account, b.Account))
	}), err
}
