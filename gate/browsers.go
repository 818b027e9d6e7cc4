package gate

import (
	"net/http"
	"slices"
	"strings"

	"github.com/plangate/plangate/gate/answer"
	"github.com/plangate/plangate/plans/parsed"
)

// cors says which pages may read the answer: those of the policy's cors, and the
// one that asks if the caller's allows name its origin. It may be nil.
func (a *assessment) cors() *parsed.CORS {
	general := a.policy.CORS
	if !a.preflight && !slices.ContainsFunc(a.narrowings, narrowing.namesOrigins) {
		return general
	}
	origin, _ := a.request.Header("origin")
	barsOrigin := func(n narrowing) bool { return n.namesOrigins() && !n.HasOrigin(origin) }
	if general != nil && general.Allows(origin) || slices.ContainsFunc(a.narrowings, barsOrigin) {
		return general
	}
	return &parsed.CORS{Origins: []string{origin}}
}

// isPreflightByCORS reports whether a page on an origin of the policy's cors asks what it may send.
func (a *assessment) isPreflightByCORS() bool {
	if a.policy.CORS == nil || !answer.IsPreflight(a.request) {
		return false
	}
	origin, _ := a.request.Header("origin")
	return a.policy.CORS.Allows(origin)
}

// formMethods are those that any page may send without asking.
var formMethods = []string{http.MethodGet, http.MethodHead, http.MethodPost}

// isPreflightForKey reports whether a page asks to send an API key, and may be told yes.
//
// A preflight has no key, so nothing tells which origins that key names; the request
// itself is checked when it comes. But where callers need no key, a page could send a
// false one. There a yes must add nothing but the key to what any page may send.
func (a *assessment) isPreflightForKey() bool {
	r := a.request
	if !answer.IsPreflight(r) {
		return false
	}
	origin, _ := r.Header("origin")
	asksForKey, asksForOthers := a.askedHeaders()
	offersKey := asksForKey || readCredentials(r, a.policy.Policy).key != ""
	if !offersKey || !parsed.IsOrigin(origin) || slices.ContainsFunc(a.matches.list, leavesPreflightsToTheAPI) {
		return false
	}
	waivesKey := func(m match) bool { return m.rule.Public || m.rule.Exempt }
	needsKey := a.policy.Anonymous == nil && !slices.ContainsFunc(a.matches.list, waivesKey)
	method, _ := r.Header("access-control-request-method")
	addsOnlyKey := !asksForOthers && slices.Contains(formMethods, method)
	return needsKey || addsOnlyKey || a.policy.NamesOrigin(origin)
}

func leavesPreflightsToTheAPI(m match) bool {
	return m.rule.Public && slices.Contains(m.rule.Match.Methods, http.MethodOptions)
}

// askedHeaders reports whether a preflight asks to send a header that holds a key, and any other.
func (a *assessment) askedHeaders() (key, others bool) {
	names, _ := a.request.Header("access-control-request-headers")
	for name := range strings.SplitSeq(strings.ToLower(names), ",") {
		name = strings.TrimSpace(name)
		holdsKey := slices.Contains(a.policy.Identity.KeyHeaders, name) || a.policy.JWT != nil && name == authorization
		key = key || holdsKey
		others = others || !holdsKey && name != ""
	}
	return key, others
}
