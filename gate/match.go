package gate

import (
	"cmp"
	"slices"

	"github.com/plangate/plangate/internal/expr"
	"github.com/plangate/plangate/internal/pathmatch"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/plans/parsed"
)

// ruleIndex finds the rules whose paths fit a request, in a time that does not
// grow with the number of rules.
type ruleIndex struct {
	rules []*parsed.Rule
	paths *pathmatch.Index
	// anyPath has the positions of the rules that name no path.
	anyPath []int
	// maxBody is the most bytes that are read of a body.
	maxBody int
}

func indexRules(policy *plans.Policy) ruleIndex {
	index := ruleIndex{rules: policy.Rules, paths: new(pathmatch.Index), maxBody: policy.MaxBody}
	for position, rule := range policy.Rules {
		if len(rule.Match.Paths) == 0 {
			index.anyPath = append(index.anyPath, position)
		}
		for _, pattern := range rule.Match.Paths {
			index.paths.Add(pattern, position)
		}
	}
	return index
}

// match is a rule whose path fits a request, and how well the rest of it does.
type match struct {
	rule     *parsed.Rule
	readings *readings
	// hit has the pattern and the reading of the path that fit, if the rule names paths.
	hit pathmatch.Hit
	fit fit
	// models, if set, are those of the request's several that this match stands for.
	models []string
}

// applies reports whether the rule's limits apply.
func (m *match) applies() bool { return m.fit.level > noFit }

// matches is the result of the match stage.
type matches struct {
	// list is in the policy's order.
	list []match
	// readings is nil until a rule or an allow needs it.
	readings *readings
	// ran is false if the request was decided before any rule was tried.
	ran bool
	// skipped says why a shadow rule could not be tried.
	skipped error
}

// candidates finds the rules whose paths fit. None of them is tried yet.
func (x *ruleIndex) candidates(r *Request) (matches, *refusal) {
	if len(x.rules) == 0 {
		return matches{ran: true}, nil
	}
	read, refused := newReadings(r, x.maxBody)
	if refused != nil {
		return matches{}, refused
	}
	hits := make([]pathmatch.Hit, 0, 8)
	if r.Supplies(parsed.FactPath) {
		hits = x.find(hits, read.path)
	} else {
		// Any rule might match. Those that need the path will say so.
		read.path.Plain = true
		for position := range x.rules {
			hits = append(hits, pathmatch.Hit{Owner: position})
		}
	}
	found := matches{list: make([]match, len(hits)), readings: read, ran: true}
	for i, hit := range hits {
		found.list[i] = match{rule: x.rules[hit.Owner], readings: read, hit: hit, fit: notTried}
		m := &found.list[i]
		if read.needsBody(m.rule) && fitOfFields(m).level > noFit {
			read.bodyRules = append(read.bodyRules, m.rule)
		}
	}
	return found, nil
}

// find appends one hit for each rule that a path fits, in the policy's order.
func (x *ruleIndex) find(hits []pathmatch.Hit, path pathmatch.Path) []pathmatch.Hit {
	hits = x.paths.Find(hits, path)
	for _, position := range x.anyPath {
		hits = append(hits, pathmatch.Hit{Owner: position})
	}
	slices.SortStableFunc(hits, func(a, b pathmatch.Hit) int { return cmp.Compare(a.Owner, b.Owner) })
	return slices.CompactFunc(hits, func(a, b pathmatch.Hit) bool { return a.Owner == b.Owner })
}

// triedBeforeAccess reports whether a rule is tried once the caller is known.
func triedBeforeAccess(rule *parsed.Rule) bool { return !rule.Exempt && !triedAfterAccess(rule) }

// triedAfterAccess reports whether a rule waits until the caller is let in, so
// that one who lacks a key cannot have a large body read.
func triedAfterAccess(rule *parsed.Rule) bool { return rule.ReadsBody() && !rule.Public }

// forCaller tries the rules again for another caller, as they may read the account and plan.
func (found *matches) forCaller(caller *Caller) (matches, *refusal) {
	again := *found
	again.list = slices.Clone(found.list)
	refused := again.try(func(rule *parsed.Rule) bool { return !rule.Exempt }, caller)
	return again, refused
}

// try works out the fit of the selected rules.
func (found *matches) try(selected func(*parsed.Rule) bool, caller *Caller) *refusal {
	for i := range found.list {
		m := &found.list[i]
		if !selected(m.rule) {
			continue
		}
		var refused *refusal
		m.fit, refused = fitOfRule(m, *caller)
		if refused != nil && !m.rule.Shadow {
			return refused
		}
		if refused != nil {
			found.skipped = shadowSkipped(m.rule, refused)
		}
	}
	return nil
}

// fitOfRule refuses a request on which the rule cannot be tried.
func fitOfRule(m *match, caller Caller) (fit, *refusal) {
	refused := m.readings.checkOverrides(m.rule)
	if refused != nil {
		return fit{noFit, "the request has too many overrides"}, refused
	}
	result := fitOfFields(m)
	if !isOnPlan(m.rule, caller) {
		result = result.and(fit{noFit, "the plan differs"})
	}
	if result.level == noFit {
		return result, nil
	}
	refused = checkReadable(m.rule, m.readings)
	if refused != nil {
		return fit{noFit, "it cannot be tried on this request"}, refused
	}
	return result.and(fitOfModels(m, caller)), nil
}

// fitOfContent tries a rule's body and when.
func fitOfContent(m *match, caller Caller) fit {
	result := m.unlessEvading(fitOfBody(m))
	if result.level == noFit {
		return result
	}
	return result.and(fitOfCondition(m, caller))
}

// checkReadable refuses a request that lacks or garbles something which a rule reads.
func checkReadable(rule *parsed.Rule, read *readings) *refusal {
	if read.needsBody(rule) {
		refused := checkBodySize(read.request, read.maxBody)
		if refused != nil {
			return refused
		}
	}
	for _, fact := range rule.Facts {
		isNeeded := fact != parsed.FactBody || read.needsBody(rule)
		if isNeeded && !read.request.Supplies(fact) {
			return notSupplied(fact, "rule "+rule.Name)
		}
	}
	if readsQuery(rule) {
		err := read.parseQuery()
		if err != nil {
			return targetTooLong(err)
		}
	}
	if read.needsBody(rule) {
		return read.bodyFor(rule).refused
	}
	return nil
}

func readsQuery(rule *parsed.Rule) bool {
	reads := func(x *expr.Expr) bool { return x != nil && x.Reads("query") }
	if reads(rule.Match.When) || reads(rule.Charge.Expr) || rule.PlanCost != nil && reads(rule.PlanCost.Expr) {
		return true
	}
	return slices.ContainsFunc(rule.By, func(by parsed.By) bool { return by.Kind == parsed.ByQuery || reads(by.Expr) })
}

// missingFact returns the first of some facts that a request does not supply, or "".
func missingFact(r *Request, facts []parsed.Fact) parsed.Fact {
	for _, fact := range facts {
		if !r.Supplies(fact) {
			return fact
		}
	}
	return ""
}

// grants reports whether a rule of some kind matches the request exactly as it
// was sent, which is what it takes to loosen anything.
func (found *matches) grants(kind func(*parsed.Rule) bool) bool {
	for i := range found.list {
		if found.list[i].fit.level == exactFit && kind(found.list[i].rule) {
			return true
		}
	}
	return false
}

// first returns the first enforced rule of some kind that applies, or nil.
func (found *matches) first(kind func(*parsed.Rule) bool) *parsed.Rule {
	for i := range found.list {
		m := &found.list[i]
		if m.applies() && !m.rule.Shadow && kind(m.rule) {
			return m.rule
		}
	}
	return nil
}
