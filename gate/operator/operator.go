// Package operator lists and changes what a gate has stored about its callers:
// their bans, counters and daily usage.
package operator

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/gate/internal/records"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

// ErrNoInspector says that the gate's store cannot be listed or amended.
var ErrNoInspector = errors.New("the store is no store.Inspector")

// Operator acts on a gate's store, under the policy in force.
type Operator struct{ gate *gate.Gate }

// New returns the operator of a gate.
func New(g *gate.Gate) Operator { return Operator{g} }

// Reset clears a caller's counters under the plan and every rule. Bans and daily usage stay.
func (o Operator) Reset(ctx context.Context, s gate.Subject) error {
	return o.amendEverywhere(ctx, s, store.Amendment{Reset: true})
}

// planRecord names the record that has a subject's counters under the plan, and bans on every path.
func (o Operator) planRecord(s gate.Subject) (store.Key, error) {
	if o.gate.Inspector() == nil {
		return store.Key{}, ErrNoInspector
	}
	policy := o.gate.Policy()
	caller, err := s.Caller(policy)
	return records.For(policy).Caller(caller.Account, caller.Address, records.Plan), err
}

// amendEverywhere changes a subject's records under the plan and every rule.
func (o Operator) amendEverywhere(ctx context.Context, s gate.Subject, change store.Amendment) error {
	plan, err := o.planRecord(s)
	if err != nil {
		return err
	}
	inspector := o.gate.Inspector()
	err = inspector.Amend(ctx, plan, change)
	if err != nil {
		return err
	}
	return inspector.Each(ctx, plan.Name+":", "", func(name string, _ []byte) error {
		if strings.HasPrefix(name, plan.Name+":"+records.Day) {
			return nil
		}
		return inspector.Amend(ctx, store.Key{Name: name, Class: plan.Class}, change)
	})
}

// summaries reads the records of accounts and addresses whose names start with
// prefix and have infix after it.
func (o Operator) summaries(ctx context.Context, prefix, infix string, visit func(records.Parsed, ledger.Summary)) error {
	inspector := o.gate.Inspector()
	if inspector == nil {
		return ErrNoInspector
	}
	now, err := inspector.Now(ctx)
	if err != nil {
		return err
	}
	return inspector.Each(ctx, prefix, infix, func(name string, data []byte) error {
		parsed, isCallers := records.Parse(name)
		if !isCallers {
			return nil
		}
		summary, err := ledger.Summarize(data, now)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		visit(parsed, summary)
		return nil
	})
}
