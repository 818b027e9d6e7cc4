package gate

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/plangate/plangate/meter"
	"github.com/plangate/plangate/plans/parsed"
)

// This file says who may call what: the allow of each level, and rules with deny.

// narrowing is an allow that holds for a caller.
type narrowing struct {
	*parsed.Access
	// parent is set where it is that of a parent of the caller's account.
	parent string
}

// narrowings lists the caller's own allows, and then those of their parents.
func (who *identity) narrowings() []narrowing {
	var all []narrowing
	add := func(plan *parsed.Plan, parent string) {
		for _, access := range [...]*parsed.Access{plan.Allow, plan.AccountAllow, plan.KeyAllow} {
			if access != nil {
				all = append(all, narrowing{access, parent})
			}
		}
	}
	if who.plan != nil {
		add(who.plan, "")
	}
	for _, parent := range who.parents {
		add(parent.Plan, parent.Account)
	}
	return all
}

func (n narrowing) namesModels() bool  { return len(n.Models) > 0 }
func (n narrowing) namesOrigins() bool { return len(n.Origins) > 0 }

// subject starts a sentence about whose allow it is.
func (n narrowing) subject() string {
	switch {
	case n.parent != "":
		return "Your parent account, " + n.parent + ","
	case n.Level == parsed.OfKey:
		return "This API key"
	}
	return "Your " + string(n.Level)
}

// refuse takes the rest of a sentence that starts with the subject. It lists
// nothing that is allowed, as that would tell the thief of a key what to send.
func (n narrowing) refuse(format string, args ...any) *refusal {
	return &refusal{
		Reason: Forbidden,
		Status: http.StatusForbidden,
		Detail: n.subject() + " " + fmt.Sprintf(format, args...) + ".",
		Limit:  string(n.Level) + "/allow",
	}
}

// checkSupplied fails a request of which the proxy leaves out something that the allow reads.
// The policy does not know what a stored key allows, so only a door that sends everything is sure to do.
func (n narrowing) checkSupplied(r *Request, facts ...parsed.Fact) *refusal {
	missing := missingFact(r, facts)
	if missing == "" {
		return nil
	}
	const format = "The proxy's config does not supply %q, which the %s's allow needs. Generate it again with plangate envoy --door extproc."
	return misconfigured(fmt.Sprintf(format, missing, n.Level))
}

// methodFacts are all that can name a request's method.
var methodFacts = func() []parsed.Fact {
	facts := []parsed.Fact{parsed.FactMethod, parsed.FactPath}
	for _, name := range parsed.MethodOverrideHeaders {
		facts = append(facts, parsed.Header.Fact(name))
	}
	return facts
}()

// modelReader stands for allow.models among the rules that read the body. It reads what an LLM charge would.
var modelReader = &parsed.Rule{Name: "allow", Report: &parsed.Report{LLM: parsed.TotalTokens}}

// findNarrowings notes the caller's allows, and what they need to have read. It must
// come before any rule reads the body, as that is read only once.
func (a *assessment) findNarrowings() *refusal {
	a.narrowings = a.caller.narrowings()
	if a.narrowings == nil {
		return nil
	}
	if a.matches.readings == nil {
		var refused *refusal
		a.matches.readings, refused = newReadings(a.request, a.policy.MaxBody)
		if refused != nil {
			return refused
		}
	}
	read := a.matches.readings
	if slices.ContainsFunc(a.narrowings, narrowing.namesModels) && read.needsBody(modelReader) {
		read.bodyRules = append(read.bodyRules, modelReader)
	}
	return nil
}

// checkAllowed refuses a request that is outside any allow by what its headers say.
func (a *assessment) checkAllowed() *refusal {
	read := a.matches.readings
	for _, n := range a.narrowings {
		refused := cmp.Or(n.checkAddress(&a.caller.Caller), n.checkOrigin(a.request))
		// Every plan and account may read its usage. A key may be a public one, so it can be barred from that.
		if refused == nil && (!a.asksUsage || n.Level == parsed.OfKey) {
			refused = cmp.Or(n.checkPath(read), n.checkMethod(read))
		}
		if refused != nil {
			return refused
		}
	}
	return nil
}

func (n narrowing) checkAddress(caller *Caller) *refusal {
	switch {
	case len(n.Addresses) == 0 || n.HasAddress(caller.Address):
		return nil
	case !caller.Address.IsValid():
		return notSupplied(factAddress, "allow.addresses")
	}
	return n.refuse("may not be used from the address %s", caller.Address)
}

func (n narrowing) checkOrigin(r *Request) *refusal {
	if !n.namesOrigins() {
		return nil
	}
	origin, present := r.Header("origin")
	switch {
	case !present:
		return cmp.Or(n.checkSupplied(r, parsed.Header.Fact("origin")),
			n.refuse("may be used only from its own web pages, and the request has no origin header"))
	case !n.HasOrigin(origin):
		return n.refuse("may not be used from the origin %.100q", origin)
	}
	return nil
}

// checkPath does not repeat the path, which may hold a secret.
func (n narrowing) checkPath(read *readings) *refusal {
	if len(n.Paths) == 0 {
		return nil
	}
	refused := n.checkSupplied(read.request, parsed.FactPath)
	switch {
	case refused != nil || n.HasPath(read.path):
		return refused
	case !read.path.Plain:
		return n.refuse("may call only some paths, and this one can be read in more than one way")
	}
	return n.refuse("may not call this path")
}

func (n narrowing) checkMethod(read *readings) *refusal {
	if len(n.Methods) == 0 {
		return nil
	}
	refused := n.checkSupplied(read.request, methodFacts...)
	if refused != nil {
		return refused
	}
	if len(read.methods) > 1+maxOverrides {
		return tooManyMethods()
	}
	for _, method := range append([]string{read.request.Method}, read.methods[1:]...) {
		if !slices.Contains(n.Methods, method) {
			return n.refuse("may not use the method %.20q", method)
		}
	}
	return nil
}

// checkModels refuses a request that may run a model outside any allow. One that runs no model passes.
func (a *assessment) checkModels() *refusal {
	first := slices.IndexFunc(a.narrowings, narrowing.namesModels)
	if first < 0 {
		return nil
	}
	models, refused := a.narrowings[first].readModels(a.matches.readings)
	if refused != nil {
		return refused
	}
	for _, n := range a.narrowings {
		for _, model := range models {
			if n.namesModels() && !n.HasModel(model) {
				return n.refuse("may not use the model %.100q", model)
			}
		}
	}
	return nil
}

// readModels lists all that a request may run, or refuses it if they are not known.
func (n narrowing) readModels(read *readings) ([]string, *refusal) {
	refused := n.checkSupplied(read.request, methodFacts...)
	if refused == nil && read.needsBody(modelReader) {
		refused = cmp.Or(checkBodySize(read.request, read.maxBody), n.checkSupplied(read.request, parsed.FactBody))
	}
	if refused != nil {
		return nil, refused
	}
	call := read.bodyFor(modelReader)
	switch {
	case call.refused != nil || call.Work == meter.Free:
		return nil, call.refused
	case !read.needsBody(modelReader):
		return nil, n.refuse("may use only some models, and those of such work (%s) cannot be seen", call.Work)
	case call.Model == "":
		return nil, n.refuse("may use only some models, and the request names none")
	}
	// Some gateways run each of the models in "a,b".
	names := strings.Join(slices.Concat([]string{call.Model}, call.Fallbacks, call.Helpers), ",")
	return strings.Split(names, ","), nil
}

// checkDenied refuses a request that a rule with deny fits under any reading.
func (found *matches) checkDenied(isIn func(*parsed.Callers) bool) *refusal {
	rule := found.first(func(rule *parsed.Rule) bool { return rule.Deny != "" && !isIn(&rule.NeverLimit) })
	if rule == nil {
		return nil
	}
	return &refusal{Reason: Forbidden, Status: http.StatusForbidden, Detail: rule.Deny, Rule: rule.Name, Limit: rule.Name + "/deny"}
}
