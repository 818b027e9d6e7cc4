package envoy

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func generate(t *testing.T, policy string, door Door) string {
	t.Helper()
	var config strings.Builder
	err := Generate(&config, parsePolicy(t, policy), Options{
		Listeners: []Listener{{Address{Host: "127.0.0.1", Port: 10000}, door}},
		Upstreams: []Upstream{{HTTP, Address{Host: "127.0.0.1", Port: 8000}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	return config.String()
}

func TestASimplePolicyGetsOnlyTheFiltersThatItNeeds(t *testing.T) {
	for door, want := range map[Door]string{
		ExtProc:   "plangate.set_pending plangate.decide plangate.refuse_pending envoy.filters.http.router",
		ExtAuthz:  "plangate.settle plangate.decide envoy.filters.http.router",
		RateLimit: "plangate.decide envoy.filters.http.router",
	} {
		config := generate(t, simplePolicy, door)
		expectSame(t, "the filters", filterNames(t, config)[0], want)
		n := strings.Count(config, "remove_on_match")
		if n != 1 {
			t.Errorf("on the %s door, each header is held against %d patterns, want 1", door, n)
		}
	}
}

// An Envoy before 1.36 cannot settle. It refuses a config for a field that it does not
// know, and the ratelimit filter's own rate_limits came with 1.36.
func TestEveryConfigHasAFieldThatAnOlderEnvoyRefuses(t *testing.T) {
	for _, door := range []Door{ExtAuthz, RateLimit} {
		added, _ := into(t, shopConfig(t), simplePolicy, IntoOptions{Door: door})
		for _, config := range []string{generate(t, simplePolicy, door), added} {
			filters := managersOf(t, config)[0].config.field("http_filters").items()
			hasField := func(filter node) bool { return configOf(filter, rateLimitType).field("rate_limits").exists() }
			if !slices.ContainsFunc(filters, hasField) {
				t.Errorf("an older Envoy would take this config for the %s door:\n%s", door, config)
			}
		}
	}
}

func TestWhichChangesNeedANewConfig(t *testing.T) {
	for change, want := range map[string]bool{
		"rules: {name: a, match: {path: /a}, limits: 5/s}":             false,
		"rules: {name: a, limits: 5/s, charge: {status: 401}}":         true,
		"rules: {name: a, by: 'header:x-team', limits: 5/s}":           true,
		"rules: {name: a, match: {body: {model: large}}, limits: 1/s}": true,
		"rules: {name: a, concurrent: 1}":                              true,
		"identity: {trusted_hops: 1}":                                  true,
		"refusal: {status: 418}":                                       true,
		"keys: {static: {key: k, plan: free}}":                         false,
	} {
		got := Differs(parsePolicy(t, simplePolicy), parsePolicy(t, simplePolicy+change))
		if got != want {
			t.Errorf("%s: Differs = %t, want %t", change, got, want)
		}
	}
}

const llmPolicy = simplePolicy + "rules: {name: tokens, match: {path: /v1/**}, limits: 1000/h, charge: {llm: total_tokens}}\n"

func TestARulesPathsNeedNoNewConfig(t *testing.T) {
	moved := strings.NewReplacer("/v1/**", "[/v2/chat, /ask]", "name: tokens", "name: words").Replace(llmPolicy)
	if Differs(parsePolicy(t, llmPolicy), parsePolicy(t, moved)) {
		t.Error("Differs asks for a new config")
	}
	expectSame(t, "the config", generate(t, moved, ""), generate(t, llmPolicy, ExtProc))
}

func TestEnvoyTakesTheConfigOfEachDoor(t *testing.T) {
	for door, policy := range map[Door]string{ExtProc: llmPolicy, ExtAuthz: llmPolicy, RateLimit: richPolicy} {
		expectEnvoyAccepts(t, "envoy.yaml", generate(t, policy, door))
		added, _ := into(t, shopConfig(t), policy, IntoOptions{Door: door})
		expectEnvoyAccepts(t, "envoy.yaml", added)
	}
}

func TestLookAlikesAreAllOtherPunctuations(t *testing.T) {
	const marks = "!#$%&'*+-.^_`|~"
	protected := []string{"authorization", "x-api-key", "x-http-method-override", "x_a.b~c"}
	var patterns []*regexp.Regexp
	for _, pattern := range lookAlikePatterns(protected) {
		patterns = append(patterns, regexp.MustCompile("^(?:"+pattern.Regex+")$"))
	}
	isDropped := func(name string) bool {
		return slices.ContainsFunc(patterns, func(pattern *regexp.Regexp) bool { return pattern.MatchString(name) })
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		name := protected[random.IntN(len(protected))]
		spelling := strings.Map(func(letter rune) rune {
			if strings.ContainsRune(marks, letter) && random.IntN(2) == 0 {
				return rune(marks[random.IntN(len(marks))])
			}
			return letter
		}, name)
		if isDropped(spelling) != (spelling != name) || isDropped(spelling+"2") {
			t.Fatalf("%s, a spelling of %s, is dropped: %t", spelling, name, isDropped(spelling))
		}
	}
}

// Envoy refuses a regular expression past a size that only RE2 can tell exactly.
func TestEnvoyTakesThePatternsOfAnyHeaders(t *testing.T) {
	policy := simplePolicy + "rules:\n"
	for length := 1; length < 120; length += 7 {
		policy += fmt.Sprintf("  - {name: r%d, by: 'header:x-%s_b.c', limits: 1/s}\n", length, strings.Repeat("a", length))
	}
	expectEnvoyAccepts(t, "envoy.yaml", generate(t, policy, RateLimit))
}

func TestReadingAnUpstream(t *testing.T) {
	for text, want := range map[string]string{
		"api:8000":               "{http {api 8000 }}",
		"http://api":             "{http {api 80 }}",
		"HTTPS://api.example/":   "{https {api.example 443 }}",
		"h2c://[::1]:50051":      "{h2c {::1 50051 }}",
		"unix:///run/api":        "{http { 0 /run/api}}",
		"api":                    "expected HOST:PORT",
		"grpc://api:1":           "h2c://",
		"https://api/v1":         "only a host and a port",
		"https://me:hunter2@api": "only a host and a port",
	} {
		var upstream Upstream
		err := upstream.UnmarshalText([]byte(text))
		got := fmt.Sprint(upstream)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s gives %s, want %s", text, got, want)
		}
	}
}
