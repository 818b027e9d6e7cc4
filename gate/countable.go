package gate

import (
	"github.com/plangate/plangate/gate/internal/bill"
	"github.com/plangate/plangate/gate/settle"
	"github.com/plangate/plangate/plans/parsed"
)

// follows reports whether the sender follows a request to its end when asked to.
func (p *pricer) follows() bool { return p.request.Declared.Has(parsed.FactFollows) }

// settles reports whether the sender tells of a request's end.
func (p *pricer) settles() bool { return p.request.Supplies(parsed.FactSettles) }

// checkCountable refuses a charge that needs something which the proxy does not supply.
func (p *pricer) checkCountable(c *counters, purpose bill.Item) *refusal {
	missing := p.missingToSettle(purpose.Report)
	switch {
	case c.lacksAddress:
		missing = factAddress
	case c.Holds() && !p.settles():
		missing = parsed.FactSettles
	}
	if missing == "" {
		return nil
	}
	return notSupplied(missing, "rule "+purpose.Name)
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
	case report.LLM != "" && p.request.Declared != DeclaresAll:
		// A program that declares all states the amount itself when it settles.
		return parsed.FactFollows
	}
	return missingFact(p.request, report.Sources)
}
