package gate

import (
	"cmp"
	"slices"
	"strings"

	"github.com/plangate/plangate/internal/expr"
	"github.com/plangate/plangate/internal/pathmatch"
	"github.com/plangate/plangate/plans"
)

// fit is how well a rule matches. Its limits apply from looseFit on; what it
// loosens takes exactFit.
type fit uint8

const (
	noFit fit = iota
	looseFit
	exactFit
)

// candidate is a rule whose path fits, with how the rest of it does.
type candidate struct {
	rule *plans.Rule
	hit  pathmatch.Hit
	fit  fit
	// why explains anything less than exactFit.
	why string
}

func (c *candidate) lower(to fit, why string) {
	if to < c.fit {
		c.fit, c.why = to, why
	}
}

const whyUnreached = "the request was decided before this rule"

func (e *evaluation) findCandidates() {
	rules := e.policy.Rules
	if len(rules) == 0 {
		return
	}
	e.path = pathmatch.Read(e.request.Target)
	hits := make([]pathmatch.Hit, 0, 8)
	if e.request.supplies(plans.FactPath) {
		hits = e.paths.Find(hits, e.path)
		for _, i := range e.pathless {
			hits = append(hits, pathmatch.Hit{Owner: i})
		}
		slices.SortStableFunc(hits, func(a, b pathmatch.Hit) int { return cmp.Compare(a.Owner, b.Owner) })
		hits = slices.CompactFunc(hits, func(a, b pathmatch.Hit) bool { return a.Owner == b.Owner })
	} else {
		// Any rule might match; those that need the path will say so.
		e.path.Plain = true
		for i := range rules {
			hits = append(hits, pathmatch.Hit{Owner: i})
		}
	}
	e.candidates = make([]candidate, len(hits))
	for i, hit := range hits {
		e.candidates[i] = candidate{rule: rules[hit.Owner], hit: hit, why: whyUnreached}
	}
}

// matchRules tries the exempt rules, or the others, and reports whether to go on.
func (e *evaluation) matchRules(exempt bool) bool {
	for i := range e.candidates {
		c := &e.candidates[i]
		if c.rule.Exempt != exempt {
			continue
		}
		c.fit, c.why = exactFit, ""
		if e.matchFields(c); c.fit == noFit {
			continue
		}
		if missing := slices.IndexFunc(c.rule.Facts, func(f plans.Fact) bool { return !e.request.supplies(f) }); missing < 0 {
			e.matchWhen(c)
		} else if !e.cannotCount(c, c.rule.Facts[missing]) {
			return false
		}
	}
	return true
}

// cannotCount fails a request whose rule lacks a fact. A shadow rule refuses
// nothing, so it is passed over instead, and the result is true.
func (e *evaluation) cannotCount(c *candidate, fact plans.Fact) bool {
	if c.rule.Shadow {
		c.lower(noFit, "the proxy does not supply "+string(fact))
		e.decision.Err = errShadowUncounted(c.rule, fact)
	} else {
		e.lacks("rule "+c.rule.Name, fact)
	}
	return c.rule.Shadow
}

// matchFields passes over what the request does not supply.
func (e *evaluation) matchFields(c *candidate) {
	m, r := &c.rule.Match, e.request
	if !e.path.Plain {
		c.lower(looseFit, "the path is not plain")
	} else if c.hit.Pattern != nil && !slices.ContainsFunc(m.Paths, func(p *pathmatch.Pattern) bool { return p.MatchesAsSent(e.path) }) {
		c.lower(looseFit, "the path is another spelling")
	}
	if len(m.Methods) > 0 && r.supplies(plans.FactMethod) && !slices.Contains(m.Methods, r.Method) {
		if c.lower(looseFit, "the method is in another case"); !slices.Contains(m.Methods, strings.ToUpper(r.Method)) {
			c.lower(noFit, "the method differs")
		}
	}
	if len(m.Hosts) > 0 && r.supplies(plans.FactHost) && !matchesHost(m.Hosts, r.hostName()) {
		c.lower(noFit, "the host differs")
	}
	for _, header := range m.Headers {
		if value, present := r.Header(header.Name); present {
			c.lower(headerFit(header.Values, value), "a header differs")
		} else if r.supplies(plans.Header.Fact(header.Name)) {
			c.lower(noFit, "a header is absent")
		}
	}
	if !e.isOnPlan(c.rule) {
		c.lower(noFit, "the plan differs")
	}
}

func matchesHost(patterns []string, host string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		return pattern == host || pattern[0] == '*' && strings.HasSuffix(host, pattern[1:])
	})
}

// headerFit is loose where a server might still see a wanted value: in another
// case, among several, or with parameters.
func headerFit(wanted []string, value string) fit {
	if slices.Contains(wanted, value) || slices.Contains(wanted, "*") {
		return exactFit
	}
	for _, want := range wanted {
		if strings.EqualFold(want, value) {
			return looseFit
		}
		for item := range strings.SplitSeq(value, ",") {
			bare, _, _ := strings.Cut(item, ";")
			if strings.EqualFold(want, strings.TrimSpace(item)) || strings.EqualFold(want, strings.TrimSpace(bare)) {
				return looseFit
			}
		}
	}
	return noFit
}

// matchWhen fits exactly if the condition holds on every reading of the path,
// and loosely if it holds on one, or fails: a failure never loosens a limit.
func (e *evaluation) matchWhen(c *candidate) {
	when := c.rule.Match.When
	if when == nil {
		return
	}
	possible := false
	for in := range e.inputs(when) {
		holds, err := when.Holds(in)
		if possible = possible || holds || err != nil; err != nil {
			c.lower(looseFit, "when failed")
		} else if !holds {
			c.lower(looseFit, "when holds only for some readings of the path")
		}
	}
	if !possible {
		c.lower(noFit, "when is false")
	}
}

// inputs yields what an expression sees: once, or if it reads the path, once for
// each reading and then for the path as sent.
func (e *evaluation) inputs(x *expr.Expr) func(func(*expr.Input) bool) {
	r, d := e.request, &e.decision
	if e.input == nil {
		e.input = &expr.Input{Method: strings.ToUpper(r.Method), Host: r.hostName(), Headers: map[string]string{}, Claims: map[string]string{}}
		if d.Address.IsValid() {
			e.input.Address = d.Address.String()
		}
	}
	in := e.input
	in.Account, in.Plan = d.Account, d.Plan
	if in.Query == nil && x.Reads("query") {
		in.Query = r.query()
	}
	for _, name := range x.Headers {
		if value, present := r.Header(name); present {
			in.Headers[name] = value
		}
	}
	for _, name := range x.Claims {
		if value, present := attribute(r.Attributes, plans.Claim.Fact(name)); present {
			in.Claims[name] = value
		}
	}
	return func(yield func(*expr.Input) bool) {
		for _, reading := range e.path.Readings {
			if in.Path = reading; !yield(in) || !x.Reads("path") {
				return
			}
		}
		if in.Path = e.path.Sent; !slices.Contains(e.path.Readings, in.Path) {
			yield(in)
		}
	}
}
