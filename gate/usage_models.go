package gate

import (
	"cmp"
	"slices"

	"github.com/plangate/plangate/gate/internal/records"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

// maxListedModels is the most models that usage shows under one rule.
const maxListedModels = 200

// modelCounters returns the payer's counters under a rule that counts each model
// apart, in order of model. Before any is used, one with no model shows the limits.
func (p *pricer) modelCounters(rule *parsed.Rule) ([]counters, error) {
	unused := p.callerCounters(rule.Name, p.caller.plan.TermsOf(rule))
	refused := p.applyHooks(&unused, rule)
	if refused != nil {
		return nil, refused.err
	}
	lister, canList := store.As[store.Lister](p.gate.store)
	if !canList || !unused.ofAccount {
		return nil, nil
	}
	names, err := lister.Names(p.ctx, records.SplitPrefix(unused.Record), "", maxListedModels)
	if err != nil {
		return nil, err
	}
	stored, err := store.ReadRecords(p.ctx, lister, names)
	if err != nil {
		return nil, err
	}

	var found []counters
	for _, record := range stored {
		summary, err := ledger.Summarize(record.Data, p.gate.storeNow())
		if err != nil {
			return nil, err
		}
		c := unused
		c.Record = store.Key{Name: record.Name, Class: store.ByAccount}
		c.Label = summary.Label
		found = append(found, c)
	}
	if len(found) == 0 {
		return []counters{unused}, nil
	}
	slices.SortFunc(found, func(a, b counters) int { return cmp.Compare(a.Label, b.Label) })
	return found, nil
}
