package gate

import (
	"cmp"
	"context"
	"slices"

	"github.com/plangate/plangate/gate/internal/bill"
	"github.com/plangate/plangate/gate/internal/records"
	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// A request is charged to its account and to each parent, but under each plan or rule
// only one of their balances pays: that of the nearest account which needs credit for
// it and has enough. A parent's records may be on another shard, so the store cannot
// choose. The gate offers it one payer at a time, and a refusal costs nothing.

// payment is a charge that names a balance.
type payment struct {
	charge *store.Charge
	item   *bill.Item
	// place is the charge's in the bill's transaction, and level is 0 for the caller, 1 for the nearest parent, and so on.
	place, level int
}

// hasCount reports whether some usage is included before credit is needed.
func (p payment) hasCount() bool {
	return slices.ContainsFunc(p.charge.Terms.Limits, func(l store.Limit) bool { return l.Beyond == store.BeyondCredit && l.Count > 0 })
}

// payments lists the bill's under a rule, or under the plan for nil, nearest first.
func (a *assessment) payments(rule *parsed.Rule) []payment {
	var all []payment
	for place := range a.bill.Size() {
		charge, item := a.bill.At(place)
		if charge.Credit.Name != "" && item.Rule == rule {
			level := 1 + slices.IndexFunc(a.caller.parents, func(p keys.Parent) bool { return p.Account == item.ParentAccount() })
			all = append(all, payment{charge, item, place, level})
		}
	}
	slices.SortStableFunc(all, func(x, y payment) int { return cmp.Compare(x.level, y.level) })
	return all
}

// hasSeveralPayers reports whether a charge needs credit that either its account or a parent of that may have.
func (a *assessment) hasSeveralPayers() bool {
	parents := a.caller.parents
	for i := 0; i < len(a.bill.Charges) && len(parents) > 0; i++ {
		isTopmost := a.bill.Items[i].ParentAccount() == parents[len(parents)-1].Account
		if a.bill.Charges[i].NeedsCredit() && !isTopmost {
			return true
		}
	}
	return false
}

// fund lets the payments of one level draw on their credit. Those below it keep what they have.
func fund(payments []payment, level int) {
	for _, p := range payments {
		switch {
		case p.level == level:
			p.charge.Funding = store.OwnCredit
		case p.level > level || !p.charge.NeedsCredit():
			p.charge.Funding = store.PaidElsewhere
		}
	}
}

// choosePayer picks the first payer among the payments from some level on. An account
// whose count may cover the request leaves the credit to a parent that needs it.
func choosePayer(payments []payment, from int) {
	var payer *payment
	for i := range payments {
		p := &payments[i]
		if p.level < from || !p.charge.NeedsCredit() {
			continue
		}
		if payer != nil && !payer.hasCount() {
			break
		}
		if payer != nil {
			payer.charge.Funding = store.CountOnly
		}
		payer = p
	}
	if payer != nil {
		fund(payments, payer.level)
	}
}

// decideFunded asks the store once, or for a caller with parents once for each payer that it tries.
func (g *Gate) decideFunded(ctx context.Context, a *assessment, txn *store.Txn) (store.Outcome, error) {
	if len(a.caller.parents) == 0 || !slices.ContainsFunc(a.bill.Charges, store.Charge.NeedsCredit) {
		return g.decideOnce(ctx, a, txn)
	}

	for i := range a.bill.Charges {
		if a.bill.Charges[i].NeedsCredit() {
			// Lacking what another may pay is no offence.
			a.bill.Charges[i].Own = false
			choosePayer(a.payments(a.bill.Items[i].Rule), 0)
		}
	}
	// If nobody can pay, the caller hears of the first balance that was too low.
	var firstLack store.Outcome
	for {
		txn.Charges = chargesOf(&a.bill)
		outcome, err := g.decideOnce(ctx, a, txn)
		if err != nil || outcome.Verdict != store.Limited {
			return outcome, err
		}
		lacking, onlyCredit := lackOfCredit(txn.Charges, outcome)
		if !onlyCredit {
			return outcome, nil
		}
		if firstLack.Standings == nil && txn.Charges[lacking].Funding == store.OwnCredit {
			firstLack = outcome
		}
		if !g.pricer(ctx, a).passOn(a, lacking, outcome) {
			return firstLack, nil
		}
	}
}

// lackOfCredit finds a charge that lacks credit, and reports whether nothing else refused the request.
func lackOfCredit(charges []store.Charge, outcome store.Outcome) (place int, onlyCredit bool) {
	for i, standing := range outcome.Standings {
		terms := charges[i].Terms
		if standing.Backoff > 0 || standing.NoFreeSlot && !terms.ShadowConcurrent {
			return 0, false
		}
		for j, usage := range standing.Limits {
			limit := &terms.Limits[j]
			switch {
			case usage.Wait == 0 || limit.Shadow:
			case limit.Beyond != store.BeyondCredit || charges[i].Credit.Name == "":
				return 0, false
			case !onlyCredit:
				place, onlyCredit = i, true
			}
		}
	}
	return place, onlyCredit
}

// passOn chooses the next payer in place of a charge that lacked room. It reports whether there is one.
func (p *pricer) passOn(a *assessment, place int, outcome store.Outcome) bool {
	_, item := a.bill.At(place)
	rule := item.Rule
	payments := a.payments(rule)
	lacking := payments[slices.IndexFunc(payments, func(other payment) bool { return other.place == place })]
	if lacking.charge.Funding == store.CountOnly {
		fund(payments, lacking.level)
		return true
	}

	for level := lacking.level + 1; level <= len(a.caller.parents); level++ {
		i := slices.IndexFunc(payments, func(other payment) bool { return other.level == level })
		if i >= 0 && !payments[i].charge.NeedsCredit() && outcome.Standings[payments[i].place].Credit < max(lacking.charge.Need, 1) {
			// A parent's overage funds no child. Only its credit does.
			continue
		}
		for _, other := range payments {
			if other.level == lacking.level {
				other.charge.Funding = store.PaidElsewhere
			}
		}
		switch {
		case i < 0:
			p.forParent(level-1).addFunds(&a.bill, *lacking.charge, *lacking.item)
			fund(a.payments(rule), level)
		case payments[i].charge.NeedsCredit():
			choosePayer(payments, level)
		default:
			fund(payments, level)
		}
		return true
	}
	return false
}

// allFromCredit are the terms of a parent that has no Beyond of its own.
var allFromCredit = &store.Terms{Limits: []store.Limit{{Name: "credit", Period: store.Month, Window: store.Calendar, Beyond: store.BeyondCredit}}}

// addFunds has such a parent pay a child's charge. The new charge takes over the parent's daily usage.
func (p *pricer) addFunds(b *bill.Bill, child store.Charge, purpose bill.Item) {
	terms := *allFromCredit
	terms.Lease = child.Terms.Lease
	purpose.Parent = p.parent
	purpose.IsUsage = true
	meter := records.MeterOf(purpose.Rule)
	funds := store.Charge{
		Record: p.policy.names.Funds(p.caller.Account, meter), Terms: &terms,
		Cost: child.Cost, Need: child.Need, Reserve: child.Reserve, Notify: child.Notify,
		Credit: p.policy.names.Credit(p.caller.Account, meter),
	}
	if purpose.Report != nil {
		funds.Lease = child.Lease
	}
	isReplaced := func(item bill.Item) bool {
		return item.Rule == purpose.Rule && item.ParentAccount() == p.caller.Account
	}
	for i := range b.Charges {
		if isReplaced(b.Items[i]) {
			b.Items[i].IsUsage = false
		}
	}
	b.Uses = slices.DeleteFunc(b.Uses, func(use bill.Use) bool { return isReplaced(use.Item) })
	b.Extras = slices.DeleteFunc(b.Extras, func(extra bill.Extra) bool { return isReplaced(extra.Item) })
	b.Extras = append(b.Extras, bill.Extra{Charge: funds, Item: purpose})
}
