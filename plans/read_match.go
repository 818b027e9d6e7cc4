package plans

import (
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/plangate/plangate/internal/expr"
	"github.com/plangate/plangate/internal/pathmatch"
	"github.com/plangate/plangate/internal/yamlread"
	"github.com/plangate/plangate/plans/parsed"
)

func (l *loader) readMatch(v yamlread.Value) parsed.Match {
	f := v.Fields("path", "method", "host", "header", "body", "plan", "when")
	if v.Present() && !f.Misspelt && len(v.Pairs()) == 0 {
		v.Errorf("match is empty; leave it out to match every request")
	}
	m := parsed.Match{
		Paths:   readEach(f.Get("path"), pathmatch.Compile),
		Methods: readMethods(f.Get("method")),
		Hosts:   readEach(f.Get("host"), parseHost),
	}
	for _, pair := range readPairs(f.Get("header"), "a header's name and value") {
		name, _ := read(pair.Name, parseRequestHeader)
		m.Headers = append(m.Headers, parsed.HeaderMatch{Name: name, Values: readEach(pair.Value, asItIs)})
	}
	for _, pair := range readPairs(f.Get("body"), "a field's path and value") {
		path, _ := read(pair.Name, parseJSONPath)
		if pair.Value.IsMap() {
			pair.Value.Errorf("write a nested field with dots, such as options.size: large")
			continue
		}
		m.Body = append(m.Body, parsed.BodyMatch{Path: path, Patterns: readEach(pair.Value, asItIs)})
	}
	for _, item := range f.Get("plan").Some() {
		plan := l.policy.plans.find(item)
		if plan != nil {
			m.Plans = append(m.Plans, plan.Name)
		}
	}
	when := f.Get("when")
	m.When, _ = read(when, func(text string) (*expr.Expr, error) {
		source, _ := cutCEL(text)
		return compileCEL(source, when, expr.Condition)
	})
	return m
}

// readPairs reads a map, or a list of maps. None may be empty.
func readPairs(v yamlread.Value, expected string) []yamlread.Pair {
	var all []yamlread.Pair
	for _, item := range v.Some() {
		pairs := item.Pairs()
		if item.IsMap() && len(pairs) == 0 {
			item.Errorf("expected %s here", expected)
		}
		all = append(all, pairs...)
	}
	return all
}

// readMethods adds HEAD to a list that has GET.
func readMethods(v yamlread.Value) []string {
	methods := readEach(v, parseMethod)
	if slices.Contains(methods, http.MethodGet) && !slices.Contains(methods, http.MethodHead) {
		methods = append(methods, http.MethodHead)
	}
	return methods
}

func parseMethod(text string) (string, error) {
	if !httpguts.ValidHeaderFieldName(text) || strings.ContainsAny(text, "*|") {
		return "", errors.New("not an HTTP method; list several as [GET, POST], or leave method out for all")
	}
	return strings.ToUpper(text), nil
}

var hostPattern = regexp.MustCompile(`^((\*\.)?[a-z0-9_.-]+|\[[0-9a-f:.]+\])$`)

func parseHost(text string) (string, error) {
	host := strings.TrimRight(strings.ToLower(text), ".")
	if !hostPattern.MatchString(host) {
		return "", errors.New("a host is a name such as api.example.com or *.example.com, with no scheme or port")
	}
	return host, nil
}

// compileCEL compiles an expression, and checks the names that it reads. It is
// shown as it was typed, since the environment may have filled in a secret.
func compileCEL(source string, typed yamlread.Value, result expr.Result) (*expr.Expr, error) {
	e, err := expr.Compile(source, result)
	if err != nil {
		return nil, err
	}
	if typed.IsMap() {
		typed = typed.Pairs()[0].Value
	}
	e.Shown, _ = cutCEL(typed.Raw())
	for _, name := range e.Headers {
		_, err = parseRequestHeader(name)
		if err != nil {
			return nil, err
		}
	}
	for _, name := range e.Claims {
		_, err = parseClaim(name)
		if err != nil {
			return nil, err
		}
	}
	for _, path := range e.Body {
		_, err = parseJSONPath(path)
		if err != nil {
			return nil, err
		}
	}
	return e, nil
}

// cutCEL returns text without its "cel:", and whether it had one.
func cutCEL(text string) (string, bool) {
	kind, source, found := strings.Cut(text, ":")
	if !found || !strings.EqualFold(kind, "cel") {
		return text, false
	}
	return strings.TrimSpace(source), true
}
