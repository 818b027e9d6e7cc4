package gate

import (
	"context"
	"net/netip"
	"slices"

	"github.com/plangate/plangate/gate/internal/bill"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// Obstacle is a refusal that a caller would get now.
type Obstacle struct {
	Reason    Reason   `json:"reason"`
	Status    int      `json:"status"`
	Rule      string   `json:"rule,omitempty" doc:"Set if it refuses only the requests that this rule matches."`
	Limit     string   `json:"limit,omitempty" doc:"What refuses."`
	Model     string   `json:"model,omitempty" doc:"Set where a rule counts each model apart."`
	Detail    string   `json:"detail" doc:"What the caller is told."`
	OnlyLarge bool     `json:"only_large,omitempty" doc:"It refuses a request as large as the last that was refused, but not the smallest."`
	KeyIDs    []string `json:"key_ids,omitempty" doc:"The keys that it refuses. Absent if that is all which still work."`
}

// ObstacleQuery asks what would refuse a caller.
type ObstacleQuery struct {
	Subject
	// KeyIDs are those of an account's keys. If none of them works, the account is asked about by name.
	KeyIDs []string
	// Needs has what a request of the caller's needed, by the name of the limit that refused it.
	Needs map[string]int64
}

// Obstacles lists the refusals that a caller would get now, under the plan and
// under each rule whose counter can be named without a request. Each comes from
// the stages that decide a request. It spends and writes nothing.
func (g *Gate) Obstacles(ctx context.Context, query ObstacleQuery) ([]Obstacle, error) {
	s := obstacleSearch{gate: g, policy: g.current.Load(), needs: query.Needs, tried: map[triedCounters]*Obstacle{}}
	caller, err := query.Caller(s.policy.Policy)
	if err != nil {
		return nil, err
	}
	var working []string
	for _, id := range query.KeyIDs {
		works, err := s.tryKey(ctx, id)
		if err != nil {
			return nil, err
		}
		if works {
			working = append(working, id)
		}
	}
	if len(working) == 0 {
		err = s.tryByName(ctx, caller)
	}
	for i := range s.found {
		if slices.Equal(s.found[i].KeyIDs, working) {
			s.found[i].KeyIDs = nil
		}
	}
	return s.found, err
}

// obstacleSearch collects the obstacles of one caller's keys.
type obstacleSearch struct {
	gate   *Gate
	policy *snapshot
	needs  map[string]int64
	found  []Obstacle
	// tried has each answer of the store, as keys share most of their counters. It is nil for counters with room.
	tried map[triedCounters]*Obstacle
}

type triedCounters struct {
	record store.Key
	terms  *store.Terms
}

// tryKey reports whether a key still stands for its account.
func (s *obstacleSearch) tryKey(ctx context.Context, id string) (works bool, err error) {
	grant, err := s.policy.keys.FindByID(ctx, id)
	if grant == nil && err == nil {
		// Only the lookup knows the key now, and it cannot be asked by id.
		return false, nil
	}
	who, refused := identifyByKey(s.policy, netip.Addr{}, grant, err)
	if grant != nil {
		return true, s.tryCaller(ctx, who, id)
	}
	if refused == nil {
		refused = unauthenticated(s.policy, who.keyProblem)
	}
	s.addRefusal(refused, id)
	return false, nil
}

func (s *obstacleSearch) tryByName(ctx context.Context, caller Caller) error {
	who, err := identifyByName(ctx, s.policy, caller)
	if err != nil {
		s.addRefusal(unverified(err), "")
		return nil
	}
	if caller.Account == "" {
		s.addRefusal(checkAddress(s.policy, caller.Address), "")
		if who.needsKey(s.policy) {
			s.addRefusal(unauthenticated(s.policy, ""), "")
		}
	}
	return s.tryCaller(ctx, who, "")
}

func (s *obstacleSearch) tryCaller(ctx context.Context, who identity, keyID string) error {
	s.addRefusal(checkAccount(s.policy, &who), keyID)
	a := assessment{policy: s.policy, request: &Request{Peek: true}, caller: who}
	own := s.gate.pricer(ctx, &a)
	payers := []*pricer{own}
	for level := range who.parents {
		payers = append(payers, own.forParent(level))
	}
	var credit creditSearch
	for _, payer := range payers {
		if payer.isIn(&s.policy.NeverLimit) {
			continue
		}
		b, err := payer.priceUsage()
		if err != nil {
			return err
		}
		payer.addPenalties(&b)
		for i, charge := range b.Charges {
			obstacle, err := s.tryCounters(ctx, &a, charge, b.Items[i])
			if err != nil {
				return err
			}
			if len(who.parents) == 0 || !credit.takes(&charge, b.Items[i], obstacle) {
				s.add(obstacle, keyID)
			}
		}
	}
	for _, obstacle := range credit.unpaid() {
		s.add(obstacle, keyID)
	}
	return nil
}

// addPenalties adds the payer's record under each rule that can ban or back off, and
// that a bill lacks. Such a rule's counters need a request to be named, but its penalties do not.
func (p *pricer) addPenalties(b *bill.Bill) {
	for _, rule := range p.policy.Rules {
		terms := p.caller.plan.TermsOf(rule)
		isListed := slices.ContainsFunc(b.Items, func(item bill.Item) bool { return item.Rule == rule })
		if isListed || !terms.Punishes() || !isOnPlan(rule, p.caller.Caller) || p.isIn(&rule.NeverLimit) {
			continue
		}
		c := p.callerCounters(rule.Name, terms)
		c.Credit = p.credit(&c, p.ruleItem(rule))
		b.Add(&c.Charge, p.ruleItem(rule))
	}
}

// tryCounters tries the smallest request, and then one as large as the query's.
func (s *obstacleSearch) tryCounters(ctx context.Context, a *assessment, charge store.Charge, purpose bill.Item) (*Obstacle, error) {
	counters := triedCounters{charge.Record, charge.Terms}
	obstacle, isKnown := s.tried[counters]
	if isKnown {
		return obstacle, nil
	}
	smallest := int64(1)
	if purpose.Rule != nil {
		smallest = smallestNeed(purpose.Rule)
	}
	var known int64
	for _, limit := range charge.Terms.Limits {
		known = max(known, s.needs[limit.Name])
	}
	obstacle, err := s.tryNeed(ctx, a, charge, purpose, smallest)
	if obstacle == nil && err == nil && known > smallest {
		obstacle, err = s.tryNeed(ctx, a, charge, purpose, known)
		if obstacle != nil {
			obstacle.OnlyLarge = true
		}
	}
	s.tried[counters] = obstacle
	return obstacle, err
}

// smallestNeed is the least room that a request must find under a rule.
func smallestNeed(rule *parsed.Rule) int64 {
	dependsOnRequest := rule.Charge.Expr != nil || rule.ChargesLLM() && !rule.Report.ReserveWritten
	if dependsOnRequest {
		return 1
	}
	return max(rule.Charge.Number, 1)
}

// tryNeed returns nil if the store would admit one charge of some size.
func (s *obstacleSearch) tryNeed(ctx context.Context, a *assessment, charge store.Charge, purpose bill.Item, need int64) (*Obstacle, error) {
	charge.Cost = need
	charge.Need = need
	giveLease(&charge, purpose)
	a.bill = bill.Bill{}
	a.bill.Add(&charge, purpose)
	spent, refused := s.gate.spend(ctx, a, true)
	if refused != nil {
		return nil, refused.Err
	}
	if spent.storeErr != nil || spent.Verdict == store.Admitted {
		return nil, spent.storeErr
	}
	d := answerOutcome(a, &spent)
	obstacle := &Obstacle{Reason: d.Reason, Status: d.Status, Rule: d.Rule, Limit: d.Limit, Detail: d.Detail}
	if purpose.Rule != nil && countsByModel(purpose.Rule) {
		obstacle.Model = charge.Label
	}
	return obstacle, nil
}

// addRefusal does nothing with nil.
func (s *obstacleSearch) addRefusal(refused *refusal, keyID string) {
	if refused == nil {
		return
	}
	obstacle := &Obstacle{Reason: refused.Reason, Status: refused.Status, Detail: refused.Detail}
	if refused.Err != nil {
		obstacle.Detail += " (" + refused.Err.Error() + ")"
	}
	s.add(obstacle, keyID)
}

// add notes that an obstacle, unless it is nil, refuses a key. keyID is "" for a caller who was asked about by name.
func (s *obstacleSearch) add(obstacle *Obstacle, keyID string) {
	if obstacle == nil {
		return
	}
	i := slices.IndexFunc(s.found, func(other Obstacle) bool {
		return other.Limit == obstacle.Limit && other.Model == obstacle.Model && other.Detail == obstacle.Detail
	})
	if i < 0 {
		i = len(s.found)
		s.found = append(s.found, *obstacle)
	}
	if keyID != "" && !slices.Contains(s.found[i].KeyIDs, keyID) {
		s.found[i].KeyIDs = append(s.found[i].KeyIDs, keyID)
	}
}
