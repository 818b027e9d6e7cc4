package plans

import (
	"maps"
	"net/http"
	"slices"

	"github.com/plangate/plangate/internal/placeholder"
)

// Headers says which headers tell a caller about their limits.
type Headers struct {
	XRateLimit, IETF, IETFLegacy, OpenAI, Anthropic bool
	Custom                                          []CustomHeader
}

// CustomHeader is a header of the policy's own. Its name is in lower case.
type CustomHeader struct {
	Name  string
	Value placeholder.Template
}

// Names lists the headers that may be sent.
func (h *Headers) Names() []string {
	var names []string
	add := func(wanted bool, prefix, suffix string) {
		if wanted {
			names = append(names, prefix+"limit"+suffix, prefix+"remaining"+suffix, prefix+"reset"+suffix)
		}
	}
	add(h.XRateLimit, "x-ratelimit-", "")
	add(h.IETFLegacy, "ratelimit-", "")
	if h.IETF {
		names = append(names, "ratelimit")
	}
	if h.IETF || h.IETFLegacy {
		names = append(names, "ratelimit-policy")
	}
	for _, unit := range []string{"requests", "tokens"} {
		add(h.OpenAI, "x-ratelimit-", "-"+unit)
	}
	for _, unit := range []string{"requests", "tokens", "input-tokens", "output-tokens"} {
		add(h.Anthropic, "anthropic-ratelimit-"+unit+"-", "")
	}
	for _, custom := range h.Custom {
		names = append(names, custom.Name)
	}
	return names
}

// Refusal is the answer to a request over a limit, in an API's own format.
type Refusal struct {
	// Status is 0 to keep the standard one.
	Status int
	// Body is nil to keep the standard one.
	Body *Body
	// Headers are sent besides the limit headers, and replace any of the same name.
	Headers []CustomHeader
}

// Body is the template of an answer's body.
type Body struct {
	placeholder.Template
	ContentType string
	// Escape makes a caller's text safe in this type of content.
	Escape func(string) string
}

// Errors is the format of the answers that plangate itself gives. With no field
// set, that is problem+json.
type Errors struct {
	OpenAI, Anthropic bool
	Body              *Body
}

// CORS says which pages may call the API from a browser.
type CORS struct {
	// Origins are like "https://app.example.com" or "https://*.example.com", or "*" alone.
	Origins []string
	// Credentials lets those pages send cookies.
	Credentials bool
}

// maxOrigin has room for the longest host, with a scheme and a port.
const maxOrigin = 300

// corsRequestHeaders are those by which a browser asks.
var corsRequestHeaders = []string{"origin", "access-control-request-method", "access-control-request-headers"}

// Allows reports whether a request's origin header is one of the origins.
func (c *CORS) Allows(origin string) bool {
	if c.Origins[0] == "*" {
		return origin != ""
	}
	for _, pattern := range c.Origins {
		if pattern == origin {
			return true
		}
		// The origin is sent back, so what a "*" stands for must be a host's name.
		if len(origin) <= maxOrigin && fits(pattern, origin) && originPattern.MatchString(origin) {
			return true
		}
	}
	return false
}

// AllowOrigin is the value of access-control-allow-origin for an origin that Allows has accepted.
func (c *CORS) AllowOrigin(origin string) string {
	if c.Origins[0] == "*" {
		return "*"
	}
	return origin
}

// Statuses lists, sorted, every status that plangate may answer with under this policy.
func (p *Policy) Statuses() []int {
	statuses := []int{
		http.StatusOK, http.StatusBadRequest, http.StatusUnauthorized, http.StatusPaymentRequired, http.StatusForbidden,
		http.StatusRequestURITooLong, http.StatusTooManyRequests, http.StatusServiceUnavailable,
	}
	if p.CORS != nil {
		statuses = append(statuses, http.StatusNoContent)
	}
	if slices.ContainsFunc(p.Rules, (*Rule).ReadsBody) {
		statuses = append(statuses, http.StatusRequestEntityTooLarge)
	}
	for _, refusal := range p.refusals() {
		if refusal.Status != 0 {
			statuses = append(statuses, refusal.Status)
		}
	}
	return sortedSet(statuses)
}

// ResponseHeaderNames lists, sorted, the limit headers that plangate may add to
// the API's response. Each replaces the API's header of that name.
func (p *Policy) ResponseHeaderNames() []string {
	names := p.Headers.Names()
	for _, rule := range p.Rules {
		if rule.Headers != nil {
			names = append(names, rule.Headers.Names()...)
		}
	}
	return sortedSet(names)
}

// refusals lists every refusal that the policy has.
func (p *Policy) refusals() []*Refusal {
	all := []*Refusal{p.Refusal}
	for _, rule := range p.Rules {
		all = append(all, rule.Refusal)
		all = slices.AppendSeq(all, maps.Values(rule.refusals))
	}
	for _, plan := range p.Plans {
		for _, refusals := range plan.refusals {
			all = slices.AppendSeq(all, maps.Values(refusals))
		}
	}
	return slices.DeleteFunc(all, func(refusal *Refusal) bool { return refusal == nil })
}
