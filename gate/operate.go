package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

// ErrNoInspector says that the gate's store cannot be listed or amended.
var ErrNoInspector = errors.New("the store is no store.Inspector")

// Ban is a ban in force.
type Ban struct {
	Subject
	// Rule is empty for a ban on every path.
	Rule       string    `json:"rule,omitempty"`
	Until      time.Time `json:"until"`
	ByOperator bool      `json:"by_operator"`
}

// Bans lists the bans in force, by caller. It reads every record of the namespace.
func (g *Gate) Bans(ctx context.Context) ([]Ban, error) {
	policy, bans := g.Policy(), map[string]Ban{}
	err := g.eachRecord(ctx, policy.Namespace+":{", "", func(name string, summary ledger.Summary) {
		if summary.BannedUntil.IsZero() {
			return
		}
		if subject, rule, ok := parseRecordName(name); ok {
			bans[name] = Ban{subject, rule, summary.BannedUntil.UTC(), summary.ByOperator}
		}
	})
	return slices.SortedFunc(maps.Values(bans), func(a, b Ban) int {
		return cmp.Or(cmp.Compare(a.Account, b.Account), cmp.Compare(a.Address, b.Address), cmp.Compare(a.Rule, b.Rule))
	}), err
}

// Ban refuses a caller on every path that is not exempt, from now for a time.
// Banning an address leaves the accounts that call from it alone.
func (g *Gate) Ban(ctx context.Context, s Subject, length time.Duration) error {
	if length < time.Second || length > store.MaxPeriod {
		return InvalidError{errors.New("a ban lasts from 1 second to 5 years")}
	}
	e := g.about(ctx, s)
	if e.isIn(&e.policy.NeverLimit) {
		return InvalidError{errors.New("this caller is in the policy's never_limit, so a ban would do nothing")}
	}
	return e.amend(s, false, store.Amendment{BanFor: length})
}

// Lift ends a caller's bans and backoff, and forgets their offences.
func (g *Gate) Lift(ctx context.Context, s Subject) error {
	return g.about(ctx, s).amend(s, true, store.Amendment{Pardon: true})
}

// Reset clears a caller's counters under the plan and every rule. Bans and daily usage stay.
func (g *Gate) Reset(ctx context.Context, s Subject) error {
	return g.about(ctx, s).amend(s, true, store.Amendment{Reset: true})
}

func (e *evaluation) amend(s Subject, underRules bool, change store.Amendment) error {
	inspector := e.gate.options.Inspector
	if inspector == nil {
		return ErrNoInspector
	}
	if err := s.validate(); err != nil {
		return err
	}
	key, _ := e.callerKey("")
	if err := inspector.Amend(e.ctx, key, change); err != nil || !underRules {
		return err
	}
	return inspector.Each(e.ctx, key.Name+":", "", func(name string, _ []byte) error {
		if strings.HasPrefix(name, key.Name+":"+historyRule) {
			return nil
		}
		return inspector.Amend(e.ctx, store.Key{Name: name, Class: key.Class}, change)
	})
}

func (g *Gate) eachRecord(ctx context.Context, prefix, infix string, visit func(string, ledger.Summary)) error {
	inspector := g.options.Inspector
	if inspector == nil {
		return ErrNoInspector
	}
	now, err := inspector.Now(ctx)
	if err != nil {
		return err
	}
	return inspector.Each(ctx, prefix, infix, func(name string, data []byte) error {
		if _, _, isCallers := parseRecordName(name); !isCallers {
			return nil
		}
		summary, err := ledger.Summarize(data, now)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		visit(name, summary)
		return nil
	})
}
