package operator

import (
	"context"
	"slices"
	"strings"

	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/gate/internal/records"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// Reset clears a caller's counters under the plan, every rule and their caps, and frees their
// slots. Bans, credit and daily usage stay.
func (o *Operator) Reset(ctx context.Context, s gate.Subject) error {
	plan, names, err := o.counterRecords(ctx, s)
	if err != nil {
		return err
	}
	return o.amend(ctx, names, plan.Class, store.Amendment{Reset: true})
}

// counterRecords names a caller's record under the plan, and all records that may have their counters.
func (o *Operator) counterRecords(ctx context.Context, s gate.Subject) (plan store.Key, names []string, err error) {
	plan, err = o.planRecord(s)
	if err != nil {
		return plan, nil, err
	}
	var split []string
	switch {
	case s.Account != "":
		split, err = o.accountCounters(ctx, plan)
	case splitsAddresses(o.gate.Policy()):
		split, err = o.scanAddress(ctx, plan)
	}
	return plan, append(o.unsplitRecords(plan), split...), err
}

// unsplitRecords names a caller's record under the plan and under each rule.
// Those have all of the caller's penalties, and the counters that no value splits.
func (o *Operator) unsplitRecords(plan store.Key) []string {
	names := []string{plan.Name, plan.Name + ":" + records.UnknownKeys, plan.Name + ":" + records.UsagePath}
	for _, rule := range o.gate.Policy().Rules {
		names = append(names, plan.Name+":"+strings.ToLower(rule.Name))
	}
	return names
}

// accountCounters names an account's records under rules and caps, from the store's index.
func (o *Operator) accountCounters(ctx context.Context, plan store.Key) (counters []string, err error) {
	prefix := plan.Name + ":"
	// Days and balances have names that go on with "@", which no rule's does.
	reserved := prefix + "@"
	for after := ""; ; {
		names, err := o.store.Names(ctx, prefix, after, namesPerRead)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			if !strings.HasPrefix(name, reserved) || strings.HasPrefix(name, prefix+records.Cap) {
				counters = append(counters, name)
			}
		}
		if len(names) < namesPerRead {
			return counters, nil
		}
		after = names[len(names)-1]
	}
}

// splitsAddresses reports whether an address can have several records under some rule.
func splitsAddresses(policy *plans.Policy) bool {
	isPublic := func(rule *parsed.Rule) bool { return rule.Public }
	addressIsCaller := policy.Anonymous != nil || slices.ContainsFunc(policy.Rules, isPublic)
	return slices.ContainsFunc(policy.Rules, func(rule *parsed.Rule) bool {
		switch rule.By[0].Kind {
		case parsed.ByAll:
			return false
		case parsed.ByAddress:
			return len(rule.By) > 1
		case parsed.ByCaller:
			return addressIsCaller && len(rule.By) > 1
		}
		// The caller stands in for a value that a request lacks.
		return addressIsCaller && slices.ContainsFunc(rule.By, mayBeLacking)
	})
}

func mayBeLacking(by parsed.By) bool { return by.Kind != parsed.ByMethod && by.Kind != parsed.ByRoute }

// scanAddress names an address's records under rules. Anyone can make such
// records, so an index of them would let anyone fill the store.
func (o *Operator) scanAddress(ctx context.Context, plan store.Key) (names []string, err error) {
	err = o.store.Each(ctx, plan.Name+":", "", func(name string, _ []byte) error {
		names = append(names, name)
		return nil
	})
	return names, err
}

// amend changes those of some records that exist.
func (o *Operator) amend(ctx context.Context, names []string, class store.Class, change store.Amendment) error {
	slices.Sort(names)
	names = slices.Compact(names)
	data, err := o.store.Read(ctx, names)
	if err != nil {
		return err
	}
	return inParallel(ctx, len(names), func(ctx context.Context, i int) error {
		if data[i] == nil {
			return nil
		}
		return o.store.Amend(ctx, store.Key{Name: names[i], Class: class}, change)
	})
}
