package gate

import (
	"context"
	"errors"
	"fmt"
	"net/netip"

	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/store"
)

// ErrNoPlan says that a subject has no limits to show.
var ErrNoPlan = errors.New("no plan is known")

// Usage reads the limits of an account or an address. It spends nothing.
func (g *Gate) Usage(ctx context.Context, s Subject) (Usage, error) {
	policy := g.current.Load()
	caller, err := s.Caller(policy.Policy)
	if err != nil {
		return Usage{}, err
	}
	who, err := identifyByName(ctx, policy, caller)
	if err != nil {
		return Usage{}, err
	}
	if who.plan == nil && who.Account != "" {
		const causes = "no key has it, its keys' plans are gone from the policy, or none was looked up lately"
		return Usage{}, fmt.Errorf("%w for this account: %s", ErrNoPlan, causes)
	}
	return g.readUsage(ctx, &assessment{policy: policy, request: new(Request), caller: who})
}

// KeyUsage is like Usage, for one key: under that key's plan, and with the rules that count by key.
func (g *Gate) KeyUsage(ctx context.Context, grant *keys.Grant) (Usage, error) {
	who := holderOf(grant, netip.Addr{})
	return g.readUsage(ctx, &assessment{policy: g.current.Load(), request: new(Request), caller: who})
}

// UnfundedUsage is like KeyUsage, for a grant whose account has no balance in the books. The other
// two ask the books about each balance that the store lacks, and leave it in the store even if it is empty.
func (g *Gate) UnfundedUsage(ctx context.Context, grant *keys.Grant) (Usage, error) {
	who := holderOf(grant, netip.Addr{})
	who.isUnfunded = true
	return g.readUsage(ctx, &assessment{policy: g.current.Load(), request: new(Request), caller: who})
}

func (g *Gate) readUsage(ctx context.Context, a *assessment) (Usage, error) {
	report := Usage{Caller: a.caller.Caller, Limits: []LimitStatus{}, Suspended: a.caller.suspended}
	own := g.pricer(ctx, a)
	payers := []*pricer{own}
	for level := range a.caller.parents {
		payers = append(payers, own.forParent(level))
	}
	for _, payer := range payers {
		b, err := payer.priceUsage()
		if err != nil {
			return report, err
		}
		if len(b.Charges) == 0 {
			continue
		}
		outcome, err := g.decideOnce(ctx, a, &store.Txn{Op: store.OpPeek, Charges: b.Charges})
		if err != nil {
			return report, err
		}
		report.Add(&b, outcome.Standings)
	}
	return report, nil
}
