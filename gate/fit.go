package gate

import (
	"slices"
	"strings"

	"github.com/plangate/plangate/plans/parsed"
)

// fit is how well a rule matches a request.
type fit struct {
	level fitLevel
	// why explains anything less than exactFit.
	why string
}

type fitLevel uint8

const (
	noFit fitLevel = iota
	// looseFit means that some server might read the request as the rule
	// describes it. The rule's limits apply, but it loosens nothing.
	looseFit
	// exactFit means that every server does.
	exactFit
)

var (
	exact    = fit{level: exactFit}
	notTried = fit{noFit, "the request was decided before this rule"}
)

// and returns the worse of two fits.
func (f fit) and(other fit) fit {
	if other.level < f.level {
		return other
	}
	return f
}

// fitOfFields tries a rule's path, method, host and headers. It passes over what
// the request does not supply.
func fitOfFields(m *match) fit {
	wanted, request := &m.rule.Match, m.readings.request
	result := fitOfPath(m)
	if len(wanted.Methods) > 0 && request.Supplies(parsed.FactMethod) {
		result = result.and(m.unlessEvading(fitOfMethod(wanted.Methods, m.readings)))
	}
	if len(wanted.Hosts) > 0 && request.Supplies(parsed.FactHost) {
		result = result.and(fitOfHost(wanted.Hosts, m.readings))
	}
	for _, header := range wanted.Headers {
		result = result.and(fitOfHeader(header, request))
	}
	return result
}

func isOnPlan(rule *parsed.Rule, caller Caller) bool {
	return len(rule.Match.Plans) == 0 || slices.Contains(rule.Match.Plans, caller.Plan)
}

func fitOfPath(m *match) fit {
	path := m.readings.path
	if !path.Plain {
		return fit{looseFit, "the path is not plain"}
	}
	if m.hit.Pattern == nil {
		return exact
	}
	for _, pattern := range m.rule.Match.Paths {
		if pattern.MatchesAsSent(path) {
			return exact
		}
	}
	return fit{looseFit, "the path is another spelling"}
}

func fitOfMethod(wanted []string, read *readings) fit {
	methods := read.methods
	fitting := count(methods, func(method string) bool { return slices.Contains(wanted, method) })
	switch {
	case fitting == 0:
		return fit{noFit, "the method differs"}
	case fitting < len(methods):
		return fit{looseFit, "the request overrides its method"}
	case methods[0] != read.request.Method:
		return fit{looseFit, "the method is in another case"}
	}
	return exact
}

func fitOfHost(patterns []string, read *readings) fit {
	hosts := read.hosts()
	fitting := count(hosts, func(host string) bool {
		return slices.ContainsFunc(patterns, func(pattern string) bool {
			return pattern == host || pattern[0] == '*' && strings.HasSuffix(host, pattern[1:])
		})
	})
	switch {
	case fitting == 0:
		return fit{noFit, "the host differs"}
	case fitting < len(hosts):
		return fit{looseFit, "x-forwarded-host names another host"}
	case strings.Contains(read.request.Host, ".."):
		return fit{looseFit, "the host is another spelling"}
	}
	return exact
}

func count(values []string, fits func(string) bool) int {
	n := 0
	for _, value := range values {
		if fits(value) {
			n++
		}
	}
	return n
}

// fitOfHeader is loose where a server might still see a wanted value: in another
// case, among several, or with parameters.
func fitOfHeader(wanted parsed.HeaderMatch, r *Request) fit {
	value, present := r.Header(wanted.Name)
	switch {
	case !present && r.Supplies(parsed.Header.Fact(wanted.Name)):
		return fit{noFit, "a header is absent"}
	case !present, slices.Contains(wanted.Values, value), slices.Contains(wanted.Values, "*"):
		return exact
	}
	isWanted := func(text string) bool {
		text = strings.TrimSpace(text)
		return slices.ContainsFunc(wanted.Values, func(want string) bool { return strings.EqualFold(want, text) })
	}
	if isWanted(value) {
		return fit{looseFit, "a header differs"}
	}
	for item := range strings.SplitSeq(value, ",") {
		bare, _, hasParameters := strings.Cut(item, ";")
		if isWanted(item) || hasParameters && isWanted(bare) {
			return fit{looseFit, "a header differs"}
		}
	}
	return fit{noFit, "a header differs"}
}

// fitOfCondition is exact if the rule's when holds on every reading of the
// request. It is loose if it holds on one, or fails: a failure never lifts a limit.
func fitOfCondition(m *match, caller Caller) fit {
	when := m.rule.Match.When
	if when == nil {
		return exact
	}
	result, mayHold := exact, false
	for input := range m.inputs(when, caller) {
		holds, err := when.Holds(input)
		if err != nil {
			return fit{looseFit, "when failed"}
		}
		if holds {
			mayHold = true
		} else {
			result = fit{looseFit, "when holds only for some readings of the request"}
		}
	}
	if !mayHold {
		return fit{noFit, "when is false"}
	}
	return result
}
