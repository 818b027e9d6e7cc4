package gate

import (
	"cmp"

	"github.com/plangate/plangate/gate/internal/bill"
	"github.com/plangate/plangate/gate/settle"
	"github.com/plangate/plangate/plans/parsed"
)

// follows reports whether the sender follows a request to its end when asked to.
func (p *pricer) follows() bool { return p.request.Supplies(parsed.FactFollows) }

// settles reports whether the sender tells of a request's end.
func (p *pricer) settles() bool { return p.request.Supplies(parsed.FactSettles) }

// checkCountable refuses a charge that needs something which the proxy does not supply.
func (p *pricer) checkCountable(c *counters, purpose bill.Item) *refusal {
	missing := cmp.Or(p.missingToHold(c), p.missingToSettle(purpose.Report))
	if c.lacksAddress {
		missing = factAddress
	}
	if missing == "" {
		return nil
	}
	return notSupplied(missing, "rule "+purpose.Name)
}

// needsNoFollower reports whether the sender is a program that frees its own slots,
// and states each amount, when it settles.
func (p *pricer) needsNoFollower() bool { return p.request.Declared == DeclaresAll }

// missingToHold returns a fact that a request in flight needs and the proxy does not supply, or "".
func (p *pricer) missingToHold(c *counters) parsed.Fact {
	switch {
	case !c.Holds():
		return ""
	case !p.settles():
		return parsed.FactSettles
	case c.Terms.Concurrent > 0 && !p.follows() && !p.needsNoFollower():
		return parsed.FactFollows
	}
	return ""
}

// missingToSettle returns a fact that a charge by the response needs and the
// proxy does not supply, or "".
func (p *pricer) missingToSettle(report *parsed.Report) parsed.Fact {
	switch {
	case report == nil:
		return ""
	case !p.settles():
		return parsed.FactSettles
	case p.follows() && settle.ReadsResponseBody(report):
		return ""
	case settle.ReadsResponseBody(report) && !p.needsNoFollower():
		return parsed.FactFollows
	}
	return missingFact(p.request, report.Sources)
}
