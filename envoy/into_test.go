package envoy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/plans"
)

const simplePolicy = "anonymous: free\nplans: {free: {limits: 1/h}}\n"

func parsePolicy(t *testing.T, text string) *plans.Policy {
	t.Helper()
	policy, err := plans.Load(testenv.WriteFile(t, "policy.yaml", text))
	if err != nil {
		t.Fatal(err)
	}
	return policy
}

// shopConfig is a user's bootstrap with two HTTP listeners and one for TCP. The
// edits are pairs of a text in it and its replacement.
func shopConfig(t *testing.T, edits ...string) string {
	t.Helper()
	config := testenv.ReadFile(t, "envoy/testdata/shop.yaml")
	for i := 0; i < len(edits); i += 2 {
		contains(t, config, edits[i])
		config = strings.Replace(config, edits[i], edits[i+1], 1)
	}
	return config
}

// withSettings is the edit that adds lines to the first listener's connection manager.
func withSettings(lines ...string) []string {
	const line = "stat_prefix: public"
	return []string{line, strings.Join(append([]string{line}, lines...), "\n          ")}
}

func into(t *testing.T, source, policy string, options IntoOptions) (config, notes string) {
	t.Helper()
	var out strings.Builder
	found, err := Into(&out, []byte(source), parsePolicy(t, policy), options)
	if err != nil {
		t.Fatal(err)
	}
	return out.String(), strings.Join(found, "\n")
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%.2000s", part, text)
		}
	}
}

func expectSame(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want {
		files := []string{testenv.WriteFile(t, "want", want), testenv.WriteFile(t, "got", got)}
		difference, _ := exec.Command("diff", files...).Output() // It fails, as they differ.
		t.Errorf("%s:\n%s", what, difference)
	}
}

func expectEnvoyAccepts(t *testing.T, name, config string) {
	t.Helper()
	testenv.Output(t, exec.Command(testenv.Tool(t, "envoy"), "--mode", "validate", "-c", testenv.WriteFile(t, name, config)))
}

func managersOf(t *testing.T, config string) []manager {
	t.Helper()
	d, err := readDocument([]byte(config))
	if err != nil {
		t.Fatal(err)
	}
	managers, _, err := chooseManagers(d.root(), nil)
	if err != nil {
		t.Fatal(err)
	}
	return managers
}

// filterNames lists the HTTP filters of each connection manager.
func filterNames(t *testing.T, config string) []string {
	t.Helper()
	var all []string
	for _, m := range managersOf(t, config) {
		var names []string
		for _, filter := range m.config.field("http_filters").items() {
			names = append(names, filter.field("name").text())
		}
		all = append(all, strings.Join(names, " "))
	}
	return all
}

func TestIntoOnlyAddsLines(t *testing.T) {
	source := shopConfig(t)
	config, notes := into(t, source, simplePolicy, IntoOptions{})
	rest := config
	for line := range strings.Lines(source) {
		_, after, found := strings.Cut(rest, line)
		if !found {
			t.Fatalf("the line %q is gone, or has moved:\n%s", line, config)
		}
		rest = after
	}
	contains(t, notes, "listener database: what it does not take as HTTP is not limited",
		"listener 8443: Envoy believed any client's x-forwarded-for")
	expectEnvoyAccepts(t, "envoy.yaml", config)
}

func TestIntoKeepsTheBlankLinesOfAText(t *testing.T) {
	const ending = "# and buy well.\n\n\n\n"
	source := shopConfig(t, "inline_string: |", "inline_string: |+", "# and buy well.\n\n", ending)
	config, _ := into(t, source, simplePolicy, IntoOptions{})
	contains(t, config, "inline_string: |+", ending+"              # The old addresses")
}

func TestPlangateGoesAfterCORSAndJWT(t *testing.T) {
	config, _ := into(t, shopConfig(t), simplePolicy, IntoOptions{})
	const ours = "plangate.settle plangate.decide plangate.remove_headers"
	expectSame(t, "the filters", strings.Join(filterNames(t, config), "\n"),
		"cors jwt "+ours+" tenant router\n"+ours+" router")

	readsMetadata := simplePolicy + "rules: {name: t, by: 'metadata:shop:tenant', limits: 1/h}"
	config, _ = into(t, shopConfig(t), readsMetadata, IntoOptions{})
	expectSame(t, "the filters", filterNames(t, config)[0], "cors jwt tenant "+ours+" router")
}

func TestPlangateGoesAfterCompressionWhereItReadsBodies(t *testing.T) {
	source := shopConfig(t, "- &router", `- {name: gzip, typed_config: {"@type": a.filters.http.compressor.v3.Compressor}}`+"\n          - &router")
	config, notes := into(t, source, llmPolicy, IntoOptions{})
	contains(t, filterNames(t, config)[0], "cors jwt tenant gzip plangate.")
	contains(t, notes, "answered before them, by tenant, is not limited")

	config, _ = into(t, source, simplePolicy, IntoOptions{})
	contains(t, filterNames(t, config)[0], "cors jwt plangate.")
}

func TestIntoRaisesOnlyTheLimitsThatAreTooLow(t *testing.T) {
	options := IntoOptions{Door: ExtProc, Listeners: []string{"public"}}
	limitsOf := func(edits ...string) (limits, notes string) {
		config, notes := into(t, shopConfig(t, edits...), llmPolicy, options)
		m := managersOf(t, config)[0]
		buffer := m.listener.field("per_connection_buffer_limit_bytes")
		window := m.config.field("http2_protocol_options", "initial_stream_window_size")
		return fmt.Sprintf("%s,%s,%s", buffer.text(), window.text(), m.config.field("stream_idle_timeout").text()), notes
	}
	limits, notes := limitsOf()
	expectSame(t, "the limits", limits, "8454144,,900s")
	contains(t, notes, "give each route to a model timeout: 0s")

	limits, notes = limitsOf(slices.Concat(
		withSettings("stream_idle_timeout: 60s", "http2_protocol_options: {initial_stream_window_size: 65536}"),
		[]string{"    address:", "    per_connection_buffer_limit_bytes: 9000000\n    address:"},
		[]string{firstRoute, "route: {cluster: shop, timeout: 0s}"},
	)...)
	expectSame(t, "the limits", limits, "9000000,8454144,60s")
	contains(t, notes, "raise stream_idle_timeout to 900s")
	if strings.Contains(notes, "each route") {
		t.Errorf("a route without a timeout has a note: %s", notes)
	}
}

const richPolicy = `
identity: {key_query: key, strip_key: true}
plans: {pro: {limits: 10/s, concurrent: 2}}
keys:
  jwt: {issuer: "https://id.example", audiences: api, jwks: "https://id.example/keys", plan: tier}
cors: {origins: "https://app.example"}
rules:
  - {name: chat, match: {path: /chat, method: POST}, limits: 5/h, charge: {response_header: x-tokens}}
`

func TestASecondRunUpdatesOnlyPlangatesParts(t *testing.T) {
	options := IntoOptions{Door: RateLimit, Service: Service{Replicas: []Address{{Host: "limiter", Port: 1}}}}
	first, _ := into(t, shopConfig(t), richPolicy, options)
	first = strings.Replace(first, "- name: plangate.decide", "# Our note.\n          - name: plangate.decide", 1)
	again, _ := into(t, first, richPolicy, options)
	expectSame(t, "a second run", again, first)
	again, _ = into(t, first, richPolicy, IntoOptions{})
	expectSame(t, "a second run without options", again, first)

	options.Door = ExtAuthz
	changed, _ := into(t, first, simplePolicy, options)
	direct, _ := into(t, shopConfig(t), simplePolicy, options)
	contains(t, changed, "# Our note.")
	changed = strings.Replace(changed, "# Our note.\n          ", "", 1)
	expectSame(t, "a run after a change of policy and door", changed, direct)
}

func TestIntoChoosesTheDoorThatSuitsThePolicy(t *testing.T) {
	config := shopConfig(t)
	for i, run := range []struct {
		policy      string
		given, want Door
	}{
		{simplePolicy, "", ExtAuthz}, {llmPolicy, "", ExtProc}, {simplePolicy, "", ExtProc}, {llmPolicy, ExtAuthz, ExtAuthz},
		{richPolicy, RateLimit, RateLimit}, {richPolicy, "", RateLimit},
	} {
		config, _ = into(t, config, run.policy, IntoOptions{Door: run.given})
		expectSame(t, fmt.Sprint("the door of run ", i), string(managersOf(t, config)[0].door()), string(run.want))
	}
}

func TestIntoKeepsJSONAsJSON(t *testing.T) {
	var tree map[string]any
	err := yaml.Unmarshal([]byte(shopConfig(t)), &tree)
	if err != nil {
		t.Fatal(err)
	}
	source, err := json.MarshalIndent(tree, "", "\t")
	if err != nil {
		t.Fatal(err)
	}
	camelCase := strings.NewReplacer("static_resources", "staticResources", "http_filters", "httpFilters",
		"typed_config", "typedConfig", "use_remote_address", "useRemoteAddress", `"/"`, `"\/"`)
	config, _ := into(t, camelCase.Replace(string(source)), richPolicy, IntoOptions{})
	if !json.Valid([]byte(config)) {
		t.Fatalf("this is not JSON:\n%s", config)
	}
	contains(t, filterNames(t, config)[0], "plangate.decide")
	again, _ := into(t, config, richPolicy, IntoOptions{})
	expectSame(t, "a second run", again, config)
	expectEnvoyAccepts(t, "envoy.json", config)
}

func TestIntoKeepsEveryValueOfAnyJSON(t *testing.T) {
	const listeners = `"static_resources": {"listeners": [{"filter_chains": [{"filters": [{"typed_config": {` +
		`"@type": "a.HttpConnectionManager", "http_filters": [{"name": "router"}]}}]}]}]}`
	decode := func(text string) any {
		var file struct{ Node any }
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		err := decoder.Decode(&file)
		if err != nil {
			t.Fatal(err)
		}
		return file.Node
	}
	for _, value := range []string{
		`"\ud83d\udc4b"`, `"\u0000\b\f\/"`, "\"\x7f\u0085\u2028\ufeff\uffff\"", `"a: b # c"`, `["true", "null", "1", "", "~"]`,
		`[1E400, -0, 0.10, 12345678901234567890123]`, `[null, true, {}, [], [[]]]`, "{\"a\"\n:\t1}", `{"<<": {"a": 1}, "": 2}`,
		`{"` + strings.Repeat("a", 2000) + `": 1}`, strings.Repeat("[", 500) + strings.Repeat("]", 500),
	} {
		source := "\t{\"node\": " + value + ", " + listeners + "}"
		config, _ := into(t, source, simplePolicy, IntoOptions{})
		if !reflect.DeepEqual(decode(config), decode(source)) {
			t.Errorf("%.100s became %.100v", value, decode(config))
		}
	}
}

func TestIntoReadsAFileSavedOnWindows(t *testing.T) {
	clean, _ := into(t, shopConfig(t), simplePolicy, IntoOptions{})
	saved, _ := into(t, "\ufeff"+strings.ReplaceAll(shopConfig(t), "\n", "\r\n"), simplePolicy, IntoOptions{})
	expectSame(t, "with a byte order mark and CRLF", saved, clean)
}

func TestIntoLimitsOnlyTheNamedListeners(t *testing.T) {
	config, notes := into(t, shopConfig(t), simplePolicy, IntoOptions{Listeners: []string{"8443"}})
	expectSame(t, "the other listener's filters", filterNames(t, config)[0], "cors jwt tenant router")
	contains(t, filterNames(t, config)[1], "plangate.decide")
	contains(t, notes, "listener public is not named, so it is not limited")
}

func TestAnUpgradesOwnFiltersAreLimitedToo(t *testing.T) {
	source := shopConfig(t, withSettings("upgrade_configs: [{upgrade_type: websocket, filters: [{name: r, typed_config: "+
		`{"@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router}}]}]`)...)
	config, _ := into(t, source, richPolicy, IntoOptions{Listeners: []string{"public"}})
	n := 0
	for _, list := range managersOf(t, config)[0].filterLists() {
		if slices.ContainsFunc(list.parent.field(list.name).items(), func(filter node) bool { return ownName(filter) == decideFilter }) {
			n++
		}
	}
	if n != 2 {
		t.Errorf("plangate decides in %d lists of filters, want 2", n)
	}
	expectEnvoyAccepts(t, "envoy.yaml", config)
}

const firstRoute = "route: {cluster: shop}"

func routeTurningOff(filter string) []string {
	return []string{firstRoute, firstRoute + "\n                typed_per_filter_config: {" + filter + ": {disabled: true}}"}
}

func TestIntoTellsOfWhatIsNotLimited(t *testing.T) {
	for want, c := range map[string]struct {
		edits   []string
		options IntoOptions
	}{
		"routes come from RDS":                 {edits: withSettings("rds: {route_config_name: all}")},
		"is not plangate's filter":             {edits: routeTurningOff("envoy.filters.http.ext_authz")},
		"does not limit a direct_response":     {options: IntoOptions{Door: RateLimit}},
		"also wraps the body":                  {edits: withSettings("local_reply_config: {body_format: {text_format: x}}")},
		"listeners that come from LDS are not": {withLDS, IntoOptions{Listeners: []string{"public"}}},
	} {
		_, notes := into(t, shopConfig(t, c.edits...), simplePolicy, c.options)
		contains(t, notes, want)
	}
}

var withLDS = []string{"static_resources:", "dynamic_resources: {lds_config: {ads: {}}}\nstatic_resources:"}

func TestIntoRefusesWhatWouldCountWrongly(t *testing.T) {
	for _, c := range []struct {
		name, want string
		edits      []string
		policy     string
		options    IntoOptions
	}{
		{name: "more hops", want: `Put "trusted_hops: 2" in the policy`, edits: withSettings("xff_num_trusted_hops: 2")},
		{name: "hops with a point", want: `Put "trusted_hops: 2" in the policy`, edits: withSettings("xff_num_trusted_hops: 2.0")},
		{name: "fewer hops", want: "by trusted_hops: 0, but the policy by trusted_hops: 1",
			policy: simplePolicy + "identity: {trusted_hops: 1}"},
		{name: "hops counted from 0", want: "by trusted_hops: 2, but", policy: simplePolicy + "identity: {trusted_hops: 1}",
			edits: []string{"use_remote_address: true", "xff_num_trusted_hops: 1"}},
		{name: "a route that turns it off", want: "exempt: true", edits: routeTurningOff("plangate.decide")},
		{name: "listeners from LDS", want: "would stay unlimited", edits: withLDS},
		{name: "filters copied by hand", want: "charged twice", edits: []string{"name: tenant",
			"name: tenant\n            grpc_service: {envoy_grpc: {cluster_name: plangate}}"}},
		{name: "a token that is removed", want: "set forward: true", policy: richPolicy, edits: []string{"forward: true", ""}},
		{name: "an unknown listener", want: `["public" "8443" "database"]`, options: IntoOptions{Listeners: []string{"x"}}},
		{name: "a TCP listener", want: "no HTTP connection manager", options: IntoOptions{Listeners: []string{"database"}}},
		{name: "a body on the other door", want: "rule m reads the request's body", options: IntoOptions{Door: RateLimit},
			policy: simplePolicy + "rules: {name: m, by: 'body:model', limits: 1/h}"},
		{name: "filters shared by an alias", want: "name both", options: IntoOptions{Listeners: []string{"public"}},
			edits: []string{"http_filters:\n", "http_filters: &all\n", "http_filters:\n          - *router", "http_filters: *all"}},
	} {
		var out strings.Builder
		policy := parsePolicy(t, cmp.Or(c.policy, simplePolicy))
		_, err := Into(&out, []byte(shopConfig(t, c.edits...)), policy, c.options)
		if err == nil || !strings.Contains(err.Error(), c.want) || out.Len() > 0 {
			t.Errorf("%s: want no config and an error with %q, got %v", c.name, c.want, err)
		}
	}
}

func TestIntoRefusesWhatIsNoBootstrap(t *testing.T) {
	for source, want := range map[string]string{
		"":                    "empty",
		"# Only a comment.\n": "",
		"- a list":            "not an Envoy bootstrap",
		"a: [":                "line 2 is not valid",
		"{\"a\": \"\\ud83d\\udc4b\",\n\"b\": 1,}": "line 2 is not valid JSON",
		"admin: {}":             "nothing to limit",
		"admin: {}\n---\na: {}": "document",
	} {
		_, err := Into(new(strings.Builder), []byte(source), parsePolicy(t, simplePolicy), IntoOptions{})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: want an error with %q, got %v", source, want, err)
		}
	}
}

func TestIntoRefusesAFilterThatCouldRouteAroundIt(t *testing.T) {
	withLua := []string{"header_to_metadata.v3.Config", "lua.v3.Lua"}
	withoutLastRoute := []string{"match: {prefix: /}\n", "match: {prefix: /shop}\n"}
	for _, c := range []struct {
		name, want string
		edits      []string
		door       Door
		rules      string
	}{
		{name: "every request has a route", edits: withLua},
		{name: "a door that needs no route", edits: slices.Concat(withLua, withoutLastRoute), door: ExtProc},
		{name: "no filter chooses a route", edits: withoutLastRoute},
		{name: "a path without a route", want: "end the routes of each", edits: slices.Concat(withLua, withoutLastRoute)},
		{name: "a host without a route", want: `the domain "*"`, edits: slices.Concat(withLua, []string{"['*']", "[shop]"})},
		{name: "a route without a cluster", want: "use --door extauthz", edits: withLua, door: RateLimit},
		{name: "a last route that is not settled", want: "cluster: YOUR_API", rules: "rules: {name: a, limits: 1/h, charge: {status: 401}}",
			edits: slices.Concat(withLua, []string{firstRoute, "direct_response: {status: 404}"})},
	} {
		policy := parsePolicy(t, simplePolicy+c.rules)
		_, err := Into(io.Discard, []byte(shopConfig(t, c.edits...)), policy, IntoOptions{Door: c.door})
		if (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: want an error with %q, got %v", c.name, c.want, err)
		}
	}
}
