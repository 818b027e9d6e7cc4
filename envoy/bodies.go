package envoy

import (
	"regexp"
	"strings"

	"github.com/plangate/plangate/plans/parsed"
)

// bodyMatch is one path of a rule that reads the request's body, in the form that
// templates/lua/choose_body.lua takes. An empty list fits every request.
type bodyMatch struct {
	// Segments are in lower case. "*" is any one, and a final "**" is any number.
	Segments []string
	Methods  []string
	// Hosts are parts that the host must contain.
	Hosts []string
}

// plainSegment is one that the script can compare letter for letter.
var plainSegment = regexp.MustCompile(`^([\w.~:@,=+-]+|\*\*)$`)

func bodyMatchesOf(rule *parsed.Rule) []bodyMatch {
	var hosts []string
	for _, host := range rule.Match.Hosts {
		hosts = append(hosts, strings.TrimPrefix(host, "*"))
	}
	if len(rule.Match.Paths) == 0 {
		return []bodyMatch{{Segments: []string{"**"}, Methods: rule.Match.Methods, Hosts: hosts}}
	}
	var matches []bodyMatch
	for _, pattern := range rule.Match.Paths {
		matches = append(matches, bodyMatch{Segments: segmentsOf(pattern.String()), Methods: rule.Match.Methods, Hosts: hosts})
	}
	return matches
}

func segmentsOf(pattern string) []string {
	var segments []string
	for segment := range strings.SplitSeq(strings.ToLower(pattern), "/") {
		if plainSegment.MatchString(segment) {
			segments = append(segments, segment)
		} else if segment != "" {
			segments = append(segments, "*")
		}
	}
	return segments
}

// MethodOverrides are the headers with which a request may claim another method.
func (*needs) MethodOverrides() []string { return parsed.MethodOverrideHeaders }

// HostOverride is the header with which a request may claim another host.
func (*needs) HostOverride() string { return parsed.ForwardedHostHeader }
