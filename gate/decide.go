package gate

import (
	"context"
	"net/http"
	"time"

	"github.com/plangate/plangate/gate/answer"
	"github.com/plangate/plangate/gate/internal/bill"
	"github.com/plangate/plangate/gate/settle"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// Decide admits and charges a request, or refuses it and charges nothing. A
// failure is a refusal too, with status 503.
func (g *Gate) Decide(ctx context.Context, request *Request) *Decision {
	began := time.Now()
	assessed := assessment{policy: g.current.Load(), request: request}
	refused := g.assess(ctx, &assessed, g.budgetOf)
	return g.deliver(ctx, &assessed, began, g.conclude(ctx, &assessed, refused))
}

// deliver completes a decision, and tells the observer of it.
func (g *Gate) deliver(ctx context.Context, a *assessment, began time.Time, d *Decision) *Decision {
	if d.Reason == NeedsBody || d.Reason == MustWait {
		return d
	}
	answer.AddCORSHeaders(d, a.cors(), a.request)
	d = g.observed(ctx, a.request, began, d)
	// This comes last: after a panic nobody would end a follower, and it would keep its slots.
	g.handOver(d, a.ticket, a.request)
	return d
}

// Misconfigured refuses, with 503, a request that a proxy sent in a form that
// cannot be counted.
func (g *Gate) Misconfigured(ctx context.Context, request *Request, detail string) *Decision {
	began := time.Now()
	d := g.refuse(request, misconfigured(detail))
	return g.observed(ctx, request, began, d)
}

// TurnAway refuses, with 503, a request that its door cannot serve at the moment.
// It is no decision of the gate's, so it is not observed.
func (g *Gate) TurnAway(request *Request, detail string) *Decision {
	refused := unavailable(detail, nil)
	refused.RetryAfter = time.Second
	return g.refuse(request, refused)
}

func (g *Gate) refuse(request *Request, refused *refusal) *Decision {
	assessed := assessment{policy: g.current.Load(), request: request}
	d := answerRefusal(&assessed, refused)
	answer.AddCORSHeaders(d, assessed.policy.CORS, request)
	return d
}

// Rewrite lists what the API must not get of an admitted request.
func (g *Gate) Rewrite(r *Request, caller Caller) Rewrite {
	policy := g.current.Load()
	return r.Rewrite(&policy.Identity, policy.headers, caller)
}

// assessment is all that is known of a request on its way through the stages.
type assessment struct {
	policy  *snapshot
	request *Request
	caller  identity
	matches matches
	// narrowings are the allows that hold for the caller.
	narrowings []narrowing
	// exempt says that a rule admits the request with no key and no count.
	exempt bool
	// preflight says that a browser asks whether it may send a request.
	preflight bool
	// probe says that an operator asks whether plangate is asked at all.
	probe bool
	// asksUsage says that the request is for the policy's usage_path.
	asksUsage bool
	bill      bill.Bill
	// ticket is set once the store has admitted a request that holds something.
	ticket *settle.Ticket
}

// assess runs the stages that come before the store, on an assessment that has only
// its policy and request. After a refusal, it has what was learnt until then.
func (g *Gate) assess(ctx context.Context, a *assessment, budget budgetFunc) *refusal {
	policy, request := a.policy, a.request
	caller := &a.caller.Caller

	falseWord := request.FalseWord(&policy.Identity)
	if falseWord != "" {
		return declaredFalsely(falseWord)
	}
	caller.Address = request.ClientAddress(&policy.Identity)
	a.probe = answer.IsProbe(request)
	if a.probe {
		return nil
	}

	refused := checkAddress(policy, caller.Address)
	a.preflight = a.isPreflightByCORS()
	if refused != nil || a.preflight {
		return refused
	}

	a.matches, refused = policy.rules.candidates(request)
	if refused != nil {
		return refused
	}

	// Exempt rules come first, as an exempt request's key is not read.
	refused = a.matches.try(isExempt, caller)
	a.exempt = refused == nil && a.matches.grants(isExempt)
	if refused != nil || a.exempt {
		return refused
	}

	a.preflight = a.isPreflightForKey()
	if a.preflight {
		return nil
	}

	a.caller, refused = identify(ctx, policy, request, caller.Address, budget)
	if refused != nil {
		// The rules are still tried, as one may count the refusal as an offence.
		_ = a.matches.try(triedBeforeAccess, caller)
		return refused
	}

	refused = a.findNarrowings()
	if refused != nil {
		return refused
	}

	refused = a.tryRules(triedBeforeAccess)
	if refused != nil {
		return refused
	}

	a.asksUsage = asksForUsage(policy, request)
	refused = checkAccess(a)
	if refused != nil || a.asksUsage {
		return refused
	}

	// What the headers show to be denied is refused before the body is asked for.
	refused = a.matches.checkDenied(a.caller.isIn)
	if refused != nil {
		return refused
	}

	refused = a.tryRules(triedAfterAccess)
	if refused != nil {
		return refused
	}

	refused = a.checkModels()
	if refused != nil {
		return refused
	}

	a.bill, refused = g.pricer(ctx, a).priceRequest(&a.matches)
	return refused
}

// conclude runs the stages from the store on.
func (g *Gate) conclude(ctx context.Context, a *assessment, refused *refusal) *Decision {
	switch {
	case refused == bodyNeeded:
		return g.askForBody(ctx, a)
	case refused != nil:
		banned := g.countOffence(ctx, a, refused.Reason, nil)
		if banned != nil {
			return banned
		}
		return answerRefusal(a, refused)
	case a.probe:
		return answer.Probe(a.caller.Caller)
	case a.preflight:
		return answer.Preflight(a.request, a.caller.Caller)
	case a.exempt:
		return &Decision{Reason: Exempt, Caller: a.caller.Caller}
	case a.asksUsage:
		return g.answerUsage(ctx, a)
	case a.mayMeetLines():
		return g.spendInTurn(ctx, a)
	}
	return g.spendNow(ctx, a)
}

func (g *Gate) spendNow(ctx context.Context, a *assessment) *Decision {
	spent, refused := g.spend(ctx, a, a.request.Peek)
	if refused != nil {
		return answerRefusal(a, refused)
	}
	return g.concludeSpent(ctx, a, &spent)
}

// concludeSpent runs the stages after the store.
func (g *Gate) concludeSpent(ctx context.Context, a *assessment, spent *receipt) *Decision {
	if spent.Verdict == store.Limited && spent.storeErr == nil {
		// A ban that this starts holds from the next request on.
		g.countOffence(ctx, a, Limited, spent.Standings)
	}
	a.ticket = spent.ticket
	return answerOutcome(a, spent)
}

func (g *Gate) observed(ctx context.Context, request *Request, began time.Time, d *Decision) *Decision {
	d.Began = began
	if g.options.Observe != nil {
		g.options.Observe(ctx, request, d)
	}
	return d
}

// checkAccess refuses a caller who may not make the request, whatever their limits.
func checkAccess(a *assessment) *refusal {
	caller := &a.caller
	refused := checkAccount(a.policy, caller)
	// A suspended customer may still read their usage, which says why.
	if refused != nil && (refused.Reason != Suspended || !a.asksUsage) {
		return refused
	}
	// A wrong key is not shown the anonymous plan's usage.
	if a.asksUsage && (caller.plan == nil || caller.keyProblem != "") {
		return unauthenticated(a.policy, caller.keyProblem)
	}
	if caller.needsKey(a.policy) && !a.matches.grants(isPublic) {
		return unauthenticated(a.policy, caller.keyProblem)
	}
	return a.checkAllowed()
}

// checkAccount refuses an account that is blocked or suspended, itself or through a parent.
func checkAccount(policy *snapshot, caller *identity) *refusal {
	isBlocked := policy.Block.HasAccount(caller.Account)
	for _, parent := range caller.parents {
		isBlocked = isBlocked || policy.Block.HasAccount(parent.Account)
	}
	switch {
	case isBlocked:
		return &refusal{Reason: Blocked, Status: http.StatusForbidden, Detail: "This account is blocked."}
	case caller.suspended != "":
		return &refusal{Reason: Suspended, Status: http.StatusPaymentRequired, Detail: "This account is suspended: " + caller.suspended}
	}
	return nil
}

func isExempt(rule *parsed.Rule) bool  { return rule.Exempt }
func isPublic(rule *parsed.Rule) bool  { return rule.Public }
func skipsPlan(rule *parsed.Rule) bool { return rule.SkipPlan }
