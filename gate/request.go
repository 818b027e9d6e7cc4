package gate

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/plangate/plangate/internal/pathmatch"
	"github.com/plangate/plangate/plans"
)

// Header is one line of a request or response. Its name is in lower case.
type Header struct{ Name, Value string }

// Attribute is the value of a metadata, claim or response fact.
type Attribute struct {
	Fact  plans.Fact
	Value string
}

// Request is one call to the API. Its text may hold any bytes.
type Request struct {
	Method, Host string
	// Target is the path and query, as the client sent them.
	Target  string
	Headers []Header
	// Key is an API key that is given apart from the headers. It is read as the
	// policy's first key header would be.
	Key string
	// Address is the client as a proxy resolved it, and Peer the other end of
	// the proxy's connection. Either may be unknown.
	Address, Peer netip.Addr
	// Attributes are the request's metadata and verified claims.
	Attributes []Attribute

	// Hits multiplies what the request costs the plan; 0 means 1.
	Hits int64
	// Peek decides, but charges and counts nothing.
	Peek bool

	// Declared lists, with spaces between, the facts that the sender supplies
	// whenever a request has them. A rule that needs another fails the request,
	// as it could not be counted rightly.
	Declared string
	// HasAllHeaders declares the method, host, path and every header.
	HasAllHeaders bool
}

// DeclarationKey is the context extension or descriptor entry in which an Envoy
// config gives Request.Declared.
const DeclarationKey = "plangate_supplies"

// DeclaresAll is the declaration of a sender that supplies whatever a policy
// reads, settles its tickets, and adds nothing to x-forwarded-for.
const DeclaresAll = "*"

func (r *Request) declares(fact plans.Fact) bool {
	if r.Declared == DeclaresAll {
		return fact != plans.FactAppends
	}
	for word := range strings.FieldsSeq(r.Declared) {
		if word == string(fact) {
			return true
		}
	}
	return false
}

// supplies reports whether the request has a fact, or is known to lack it.
func (r *Request) supplies(fact plans.Fact) bool {
	var known bool
	switch fact {
	case plans.FactPath:
		known = r.HasAllHeaders || r.Target != ""
	case plans.FactMethod:
		known = r.HasAllHeaders || r.Method != ""
	case plans.FactHost:
		known = r.HasAllHeaders || r.Host != ""
	default:
		if name, isHeader := plans.Header.Name(fact); isHeader {
			_, present := r.Header(name)
			known = r.HasAllHeaders || present
		} else {
			_, known = attribute(r.Attributes, fact)
		}
	}
	return known || r.declares(fact)
}

// Header returns a header's lines joined by commas, as Envoy joins them.
func (r *Request) Header(name string) (value string, present bool) {
	for _, h := range r.Headers {
		if h.Name != name {
			continue
		}
		if present {
			value += "," + h.Value
		} else {
			value, present = h.Value, true
		}
	}
	return value, present
}

func attribute(attributes []Attribute, fact plans.Fact) (string, bool) {
	for _, a := range attributes {
		if a.Fact == fact {
			return a.Value, true
		}
	}
	return "", false
}

// hostName is the host in lower case, with no port or final dot.
func (r *Request) hostName() string {
	host := strings.ToLower(r.Host)
	if colon := strings.LastIndexByte(host, ':'); colon > strings.LastIndexByte(host, ']') {
		host = host[:colon]
	}
	return strings.TrimSuffix(host, ".")
}

// queryPairs yields the parameters, still escaped.
func (r *Request) queryPairs(yield func(name, value string) bool) {
	_, query, _ := strings.Cut(r.Target, "?")
	for pair := range strings.SplitSeq(query, "&") {
		if name, value, _ := strings.Cut(pair, "="); name != "" && !yield(name, value) {
			return
		}
	}
}

// HasParameter reports whether the query has a parameter with exactly this name.
func (r *Request) HasParameter(wanted string) bool {
	for name := range r.queryPairs {
		if name == wanted {
			return true
		}
	}
	return false
}

// query maps each parameter to its first two different values: enough to tell
// that it is ambiguous.
func (r *Request) query() map[string][]string {
	query := map[string][]string{}
	for name, value := range r.queryPairs {
		name, value = unescapeQuery(name), unescapeQuery(value)
		if values := query[name]; len(values) < 2 && !slices.Contains(values, value) {
			query[name] = append(values, value)
		}
	}
	return query
}

func unescapeQuery(text string) string { return pathmatch.Unescape(strings.ReplaceAll(text, "+", " ")) }
