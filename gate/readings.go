package gate

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/plangate/plangate/gate/message"
	"github.com/plangate/plangate/internal/expr"
	"github.com/plangate/plangate/internal/pathmatch"
	"github.com/plangate/plangate/meter"
	"github.com/plangate/plangate/plans/parsed"
)

// readings are the ways in which the API's server might read a request.
type readings struct {
	request *Request
	path    pathmatch.Path
	// methods has the request's method in upper case, and then each other one that
	// an override names. It stops one past maxOverrides.
	methods []string
	// bodyRules are the rules that read the body and may match, whoever is calling.
	bodyRules []*parsed.Rule
	maxBody   int

	// The rest is worked out on first use, as most policies need none of it.
	query       map[string][]string
	cachedHosts []string
	cachedInput *expr.Input
	cachedWork  *meter.Work

	cachedBody, cachedShadowBody *body
}

// maxOverrides is the most other methods, or hosts, that one request may name.
const maxOverrides = 3

func newReadings(r *Request, maxBody int) (*readings, *refusal) {
	read := &readings{request: r, methods: methodsOf(r), maxBody: maxBody}
	var err error
	read.path, err = pathmatch.Parse(read.method(), r.Target)
	if err != nil {
		return nil, targetTooLong(err)
	}
	return read, nil
}

// method is "" if the request overrides its own, as the server may then use any of them.
func (r *readings) method() string {
	if len(r.methods) > 1 {
		return ""
	}
	return r.methods[0]
}

func targetTooLong(err error) *refusal {
	return &refusal{Reason: BadRequest, Status: http.StatusRequestURITooLong, Detail: fmt.Sprintf("The request is refused, as %v.", err)}
}

func methodsOf(r *Request) []string {
	methods := []string{strings.ToUpper(r.Method)}
	for _, h := range r.Headers {
		if slices.Contains(parsed.MethodOverrideHeaders, h.Name) {
			methods = appendOverrides(methods, h.Value, strings.ToUpper)
		}
	}
	for name, value := range r.QueryPairs {
		if isMethodParameter(name) {
			methods = appendOverrides(methods, unescapeQuery(value), strings.ToUpper)
		}
	}
	return methods
}

// isMethodParameter reports whether Laravel or Symfony would read a query
// parameter as the method. PHP reads a "." in a name as "_".
func isMethodParameter(name string) bool {
	name = strings.TrimLeft(unescapeQuery(name), " ")
	return name == "_method" || name == ".method"
}

// hosts returns the request's host, and then each other one that
// x-forwarded-host names. It stops one past maxOverrides.
func (r *readings) hosts() []string {
	if r.cachedHosts == nil {
		forwarded, _ := r.request.Header(parsed.ForwardedHostHeader)
		r.cachedHosts = appendOverrides([]string{hostName(r.request.Host)}, forwarded, hostName)
	}
	return r.cachedHosts
}

func appendOverrides(values []string, list string, normalize func(string) string) []string {
	for item := range strings.SplitSeq(list, ",") {
		if len(values) > 1+maxOverrides {
			break
		}
		item = normalize(strings.TrimSpace(item))
		if item != "" && !slices.Contains(values, item) {
			values = append(values, item)
		}
	}
	return values
}

// checkOverrides refuses a request that names more methods or hosts than a rule can be tried on.
func (r *readings) checkOverrides(rule *parsed.Rule) *refusal {
	if slices.Contains(rule.Facts, parsed.FactMethod) && len(r.methods) > 1+maxOverrides {
		return tooManyMethods()
	}
	if slices.Contains(rule.Facts, parsed.FactHost) && len(r.hosts()) > 1+maxOverrides {
		return badRequest("The request names too many hosts in x-forwarded-host.")
	}
	return nil
}

func tooManyMethods() *refusal {
	return badRequest("The request overrides its method with too many others.")
}

// hostName is a host in lower case, with no port and no final dots.
func hostName(host string) string {
	colon := strings.LastIndexByte(host, ':')
	if colon > strings.LastIndexByte(host, ']') {
		host = host[:colon]
	}
	return strings.TrimRight(strings.ToLower(host), ".")
}

// parseQuery must succeed before a rule reads the query.
func (r *readings) parseQuery() error {
	if r.query != nil {
		return nil
	}
	var err error
	r.query, err = pathmatch.ParseQuery(r.request.Target)
	return err
}

func unescapeQuery(text string) string { return pathmatch.Unescape(strings.ReplaceAll(text, "+", " ")) }

// inputs yields what an expression sees: once for each reading of the method,
// host and path that it reads. The most usual reading comes first.
func (m *match) inputs(x *expr.Expr, caller Caller) func(func(*expr.Input) bool) {
	r := m.readings
	if m.models != nil {
		// An input remembers the body that it has shown, which had another model.
		r.cachedInput = nil
	}
	input := r.input(x, caller)
	if len(x.Body) > 0 {
		input.Body = m.rawField
	}
	methods, hosts, paths := []string{""}, []string{""}, []string{""}
	if x.Reads("method") {
		methods = r.methods
	}
	if x.Reads("host") {
		hosts = r.hosts()
	}
	if x.Reads("path") {
		paths = r.path.Readings
		if !slices.Contains(paths, r.path.Sent) {
			paths = append(slices.Clip(paths), r.path.Sent)
		}
	}
	return func(yield func(*expr.Input) bool) {
		for _, input.Method = range methods {
			for _, input.Host = range hosts {
				for _, input.Path = range paths {
					if !yield(input) {
						return
					}
				}
			}
		}
	}
}

// input has what an expression reads, besides the method, host and path.
func (r *readings) input(x *expr.Expr, caller Caller) *expr.Input {
	if r.cachedInput == nil {
		r.cachedInput = &expr.Input{Headers: map[string]string{}, Claims: map[string]string{}}
		if caller.Address.IsValid() {
			r.cachedInput.Address = caller.Address.String()
		}
	}
	input := r.cachedInput
	input.Account = caller.Account
	input.Plan = caller.Plan
	input.Query = r.query
	for _, name := range x.Headers {
		if value, present := r.request.Header(name); present {
			input.Headers[name] = value
		}
	}
	for _, name := range x.Claims {
		if value, present := message.FindAttribute(r.request.Attributes, parsed.Claim.Fact(name)); present {
			input.Claims[name] = value
		}
	}
	return input
}
