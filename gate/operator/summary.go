package operator

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// AccountSummary is an account's row in a list.
type AccountSummary struct {
	Account   string            `json:"account"`
	Plan      string            `json:"plan,omitempty" doc:"Absent if none is known, or if the account has only limits of its own."`
	Parent    string            `json:"parent,omitempty"`
	Suspended string            `json:"suspended,omitempty" doc:"The reason, if the account or a parent of it is suspended."`
	BannedFor int64             `json:"banned_for,omitempty" doc:"The seconds left of the longest ban."`
	Used      json.Number       `json:"used" doc:"Of the meter: in the last 30 days with usage_history, and otherwise under its longest limit."`
	Fullest   *gate.LimitStatus `json:"fullest,omitempty"`
	Share     float64           `json:"share" doc:"What is used of the fullest limit; 1 is all of it."`
	Fault     string            `json:"fault,omitempty" doc:"What the policy lacks for the account."`
}

// summarize reads some accounts' limits. Each one's Used is by its longest limit.
func (o *Operator) summarize(ctx context.Context, accounts []string, m meter) ([]AccountSummary, error) {
	err := o.flush(ctx)
	if err != nil {
		return nil, err
	}
	isFunded, err := o.findFunded(ctx, accounts)
	if err != nil {
		return nil, err
	}
	summaries := make([]AccountSummary, len(accounts))
	err = inParallel(ctx, len(accounts), func(ctx context.Context, i int) (err error) {
		summaries[i], err = o.summarizeOne(ctx, accounts[i], isFunded[accounts[i]], m)
		return err
	})
	return summaries, err
}

// findFunded returns those of some accounts that have a balance in the books.
func (o *Operator) findFunded(ctx context.Context, accounts []string) (map[string]bool, error) {
	isFunded := map[string]bool{}
	if o.books() == nil {
		return isFunded, nil
	}
	balances, err := o.books().Balances(ctx, accounts, o.gate.Keeper().Now())
	for _, balance := range balances {
		isFunded[balance.Account] = true
	}
	return isFunded, err
}

func (o *Operator) summarizeOne(ctx context.Context, account string, isFunded bool, m meter) (AccountSummary, error) {
	summary := AccountSummary{Account: account, Used: m.amount(0)}
	grant, err := o.gate.Keys().GrantOf(ctx, account)
	if err != nil {
		// One account whose plan is gone must not hide the others.
		summary.Fault = err.Error()
	}
	if grant == nil {
		return summary, nil
	}
	readUsage := o.gate.UnfundedUsage
	if isFunded {
		readUsage = o.gate.KeyUsage
	}
	usage, err := readUsage(ctx, grant)
	if err != nil {
		return summary, err
	}
	summary.describe(grant, usage)
	summary.Used = m.amount(usedOfLongestLimit(grant.Plan, m, usage))
	return summary, nil
}

// setRecentUsage replaces each Used by the account's recent usage, if the books have that.
func (o *Operator) setRecentUsage(ctx context.Context, summaries []AccountSummary, m meter) error {
	if !o.hasHistory() {
		return nil
	}
	return inParallel(ctx, len(summaries), func(ctx context.Context, i int) error {
		used, err := o.books().RecentUsage(ctx, summaries[i].Account, m.stored, o.gate.Keeper().Now())
		summaries[i].Used = m.amount(used)
		return err
	})
}

func (s *AccountSummary) describe(grant *keys.Grant, usage gate.Usage) {
	s.Plan = grant.Plan.Name
	s.Suspended = grant.Suspended
	s.BannedFor = usage.BannedFor
	if len(grant.Parents) > 0 {
		s.Parent = grant.Parents[0].Account
	}
	for _, limit := range usage.Limits {
		share := shareUsed(limit)
		if !limit.Shadow && (s.Fullest == nil || share > s.Share) {
			s.Fullest = &limit
			s.Share = share
		}
	}
}

// shareUsed is above 1 where a limit has overage. A balance of credit counts as part of its limit.
func shareUsed(limit gate.LimitStatus) float64 {
	capacity := limit.Limit + limit.CreditUsed + max(limit.Credit, 0)
	if capacity == 0 {
		return 0
	}
	return float64(limit.Used) / float64(capacity)
}

// usedOfLongestLimit sums the counters of all models.
func usedOfLongestLimit(plan *parsed.Plan, m meter, usage gate.Usage) (used int64) {
	limits := m.termsIn(plan).Limits
	if len(limits) == 0 {
		return 0
	}
	longest := slices.MaxFunc(limits, func(a, b store.Limit) int { return cmp.Compare(a.Period, b.Period) })
	for _, limit := range usage.Limits {
		if limit.Name == longest.Name && limit.Parent == "" {
			used += limit.Used
		}
	}
	return used
}
