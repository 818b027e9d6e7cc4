package parsed

import "github.com/plangate/plangate/internal/placeholder"

// Headers says which headers tell a caller about their limits.
type Headers struct {
	// These are the styles that the policy names. Any number may be set.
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

// RefusalFormat is the answer to a request over a limit, in an API's own format.
type RefusalFormat struct {
	// Status is 0 to keep the standard one.
	Status int
	// Body is nil to keep the standard one.
	Body *Body
	// Headers are sent besides the limit headers, and replace any of the same name.
	Headers []CustomHeader
}

// LimitRefusals has the refusals that limits have of their own, by the limit's name.
type LimitRefusals map[string]*RefusalFormat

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
