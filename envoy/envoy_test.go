package envoy

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/plangate/plangate/internal/testing/testenv"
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

func TestWhatAMeshCannotDoNamesTheRule(t *testing.T) {
	secretKeys := testenv.WriteFile(t, "jwks.json", `{"keys": [{"kty": "oct", "k": "aHVudGVyMg"}]}`)
	jwt := func(keys string) string {
		return fmt.Sprintf(`keys: {jwt: {issuer: "https://id.example", audiences: api, jwks: %q, plan: tier}}`, keys)
	}
	for _, c := range []struct {
		mesh         Mesh
		policy, want string
	}{
		{Contour, "rules: {name: exports, concurrent: 1}", "rule exports needs to know how a request ends"},
		{Contour, "rules: {name: logins, limits: 1/h, charge: {status: 401}}", "rule logins needs to know"},
		{Contour, jwt("https://id.example/keys"), "keys.jwt needs the claims"},
		{Istio, "rules: {name: tenants, by: 'metadata:shop:tenant', limits: 1/h}", "rule tenants reads metadata"},
		{EnvoyGateway, jwt(secretKeys), "holds a secret key"},
	} {
		_, _, err := Manifests(parsePolicy(t, simplePolicy+c.policy), MeshOptions{Mesh: c.mesh})
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s with %s: want an error with %q, got %v", c.mesh, c.policy, c.want, err)
		}
	}
}

func TestManifestsTakeTheirNamesFromTheOptions(t *testing.T) {
	files, _, err := Manifests(parsePolicy(t, richPolicy), MeshOptions{
		Mesh:      EnvoyGateway,
		Gateway:   "edge/main",
		Listeners: []string{"https", "tcp-80"},
		Service:   Service{Replicas: []Address{{Host: "limiter.tools", Port: 9000}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	var all string
	for _, file := range files {
		all += file.Text
	}
	contains(t, all, `name: "edge/main/https"`, `name: "tcp-80"`, "securitypolicy/edge/plangate",
		`{name: "limiter", namespace: "tools", port: 9000}`, `"limiter.tools.svc.cluster.local", port_value: 9000`)
}
