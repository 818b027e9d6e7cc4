package gate

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

// historyRule, with a date, names the record of an account's day. No rule's name can start so.
const historyRule = "@day:"

// ErrNoHistory says that the policy does not keep daily usage.
var ErrNoHistory = errors.New("the policy keeps no daily usage; set usage_history, such as usage_history: 90d")

// recordCost makes the charge that adds an account's plan cost to its day. The
// day is in UTC, on the store's clock as this replica last saw it.
func (e *evaluation) recordCost(cost int64, held bool) {
	if e.policy.History == nil || e.decision.Account == "" || cost == 0 {
		return
	}
	today := time.Now().Add(time.Duration(e.gate.skew.Load())).UTC().Format(time.DateOnly)
	record, _ := e.callerKey(historyRule + today)
	e.history = &store.Charge{Record: record, Terms: e.policy.History, Cost: cost, Need: cost, Hold: held}
}

// DailyUsage is what an account's admitted requests cost its plan on a day in UTC.
type DailyUsage struct {
	Date    string `json:"date"`
	Account string `json:"account"`
	Cost    int64  `json:"cost"`
}

// History lists the days from one date to another, both included, of one account
// or of all, by date and then account.
func (g *Gate) History(ctx context.Context, account string, from, to time.Time) ([]DailyUsage, error) {
	e := g.about(ctx, Subject{Account: account})
	if e.policy.History == nil {
		return nil, ErrNoHistory
	}
	prefix := e.policy.Namespace + ":{a:"
	if account != "" {
		prefix += ownerEscaper.Replace(account) + "}"
	}
	first, last := from.Format(time.DateOnly), to.Format(time.DateOnly)
	days := map[string]DailyUsage{}
	err := g.eachRecord(ctx, prefix, ":"+historyRule, func(name string, summary ledger.Summary) {
		subject, rule, _ := parseRecordName(name)
		if date, isDay := strings.CutPrefix(rule, historyRule); isDay && date >= first && date <= last && summary.Used > 0 {
			days[name] = DailyUsage{date, subject.Account, summary.Used}
		}
	})
	return slices.SortedFunc(maps.Values(days), func(a, b DailyUsage) int {
		return cmp.Or(cmp.Compare(a.Date, b.Date), cmp.Compare(a.Account, b.Account))
	}), err
}
