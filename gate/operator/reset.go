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
	found, err := o.findCounters(ctx, s)
	if err != nil {
		return err
	}
	return o.clear(ctx, found)
}

// counters names the records that have a caller's counters.
type counters struct {
	class store.Class
	// inBooks may have records that the store has lost.
	inStore, inBooks []string
}

func (o *Operator) findCounters(ctx context.Context, s gate.Subject) (counters, error) {
	plan, err := o.planRecord(s)
	if err != nil {
		return counters{}, err
	}
	var split []string
	switch {
	case s.Account != "":
		split, err = o.accountCounters(ctx, plan)
	case splitsAddresses(o.gate.Policy()):
		split, err = o.scanAddress(ctx, plan)
	}
	if err != nil {
		return counters{}, err
	}
	existing, err := store.ReadRecords(ctx, o.store, append(o.unsplitRecords(plan), split...))
	if err != nil {
		return counters{}, err
	}
	found := counters{class: plan.Class}
	for _, record := range existing {
		found.inStore = append(found.inStore, record.Name)
	}
	if s.Account == "" || o.books() == nil {
		return found, nil
	}

	// Usage that reached the books after the reset would be counted again.
	err = o.syncIfAble(ctx)
	if err != nil {
		return counters{}, err
	}
	counted, err := o.books().CountedUnder(ctx, plan.Name)
	found.inBooks = slices.DeleteFunc(counted, func(name string) bool { return !hasLimits(plan, name) })
	return found, err
}

// clear resets the books first, as the store is repaired from them.
func (o *Operator) clear(ctx context.Context, found counters) error {
	if len(found.inBooks) > 0 {
		err := o.books().ResetCounts(ctx, found.inBooks)
		if err != nil {
			return err
		}
	}
	return o.amend(ctx, found.inStore, found.class, store.Amendment{Reset: true})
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

// hasLimits reports whether a record of an account counts under its plan, a rule or a cap.
// The names of balances, and of what a parent has paid, go on with "@", which no rule's does.
func hasLimits(plan store.Key, name string) bool {
	return !strings.HasPrefix(name, plan.Name+":@") || strings.HasPrefix(name, plan.Name+":"+records.Cap)
}

// accountCounters names an account's records under rules and caps, from the store's index.
func (o *Operator) accountCounters(ctx context.Context, plan store.Key) (counters []string, err error) {
	prefix := plan.Name + ":"
	for after := ""; ; {
		names, err := o.store.Names(ctx, prefix, after, namesPerRead)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			if hasLimits(plan, name) {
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
	for record, err := range store.Scan(ctx, o.store, plan.Name+":") {
		if err != nil {
			return nil, err
		}
		names = append(names, record.Name)
	}
	return names, nil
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
