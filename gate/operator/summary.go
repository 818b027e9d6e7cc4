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

func (o *Operator) summarize(ctx context.Context, accounts []string, m meter) ([]AccountSummary, error) {
	err := o.flush(ctx)
	if err != nil {
		return nil, err
	}
	summaries := make([]AccountSummary, len(accounts))
	err = inParallel(ctx, len(accounts), func(ctx context.Context, i int) (err error) {
		summaries[i], err = o.summarizeOne(ctx, accounts[i], m)
		return err
	})
	return summaries, err
}

func (o *Operator) summarizeOne(ctx context.Context, account string, m meter) (AccountSummary, error) {
	summary := AccountSummary{Account: account}
	var used int64
	grant, err := o.gate.Keys().GrantOf(ctx, account)
	if err != nil {
		// One account whose plan is gone must not hide the others.
		summary.Fault = err.Error()
	}
	if grant != nil {
		usage, err := o.gate.Usage(ctx, gate.Subject{Account: account})
		if err != nil {
			return summary, err
		}
		summary.describe(grant, usage)
		used = usedOfLongestLimit(grant.Plan, m, usage)
	}
	if o.gate.Policy().KeepUsage > 0 && o.books() != nil {
		used, err = o.books().RecentUsage(ctx, account, m.stored, o.gate.Keeper().Now())
		if err != nil {
			return summary, err
		}
	}
	summary.Used = m.amount(used)
	return summary, nil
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
