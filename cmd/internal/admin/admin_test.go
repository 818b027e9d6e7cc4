package admin

import (
	"crypto/sha256"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.uber.org/zap"
	"go.yaml.in/yaml/v4"

	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store/sqlitestore"
)

// client calls the API, and holds each good request and every answer to openapi.yaml.
type client struct {
	t       *testing.T
	gate    *gate.Gate
	schemas *jsonschema.Compiler
	called  map[string]bool
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newClient(t *testing.T) *client {
	policy := must(plans.Parse("p.yaml", []byte(`
usage_history: 7d
plans: {pro: {limits: 10/h}}
keys: {static: {key: k, plan: pro, account: acme}}
rules: {name: tokens, match: {path: /chat}, limits: 100/h, charge: {response_json: n, reserve: 30}}`)))
	db := must(sqlitestore.Open(filepath.Join(t.TempDir(), "a.db"), sqlitestore.Options{}))
	t.Cleanup(func() { _ = db.Close() })
	c := &client{t, gate.New(policy, db, gate.Options{Keys: keys.Options{Vault: db}}), jsonschema.NewCompiler(), map[string]bool{}}
	var document any
	if err := yaml.Load(openAPI, &document); err != nil || c.schemas.AddResource("mem:api", document) != nil {
		t.Fatal(err)
	}
	return c
}

func (c *client) conforms(pointer, text string) {
	c.t.Helper()
	if err := must(c.schemas.Compile("mem:api#" + pointer + "/schema")).Validate(must(jsonschema.UnmarshalJSON(strings.NewReader(text)))); err != nil {
		c.t.Errorf("%s: %v", text, err)
	}
}

// expect returns the answer's text fields.
func (c *client) expect(line, body string, status int, parts ...string) map[string]string {
	c.t.Helper()
	method, target, _ := strings.Cut(line, " ")
	request, recorder := httptest.NewRequest(method, target, strings.NewReader(body)), httptest.NewRecorder()
	Handler(c.gate, zap.NewNop()).ServeHTTP(recorder, request)
	answer := recorder.Body.String()
	if recorder.Code != status || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(answer, part) }) {
		c.t.Fatalf("%s %s: %d %s; want %d with %q", line, body, recorder.Code, answer, status, parts)
	}
	c.called[request.Pattern] = true
	_, path, _ := strings.Cut(request.Pattern, " ")
	operation := "/paths/" + strings.NewReplacer("/", "~1", "{", "%7B", "}", "%7D").Replace(path) + "/" + strings.ToLower(method)
	if status != http.StatusOK {
		c.conforms("/components/responses/Problem/content/application~1problem+json", answer)
	} else if !strings.HasSuffix(path, ".yaml") {
		c.conforms(operation+"/responses/200/content/application~1json", answer)
		if body != "" {
			c.conforms(operation+"/requestBody/content/application~1json", body)
		}
	}
	fields := map[string]string{}
	_ = json.Unmarshal([]byte(answer), &fields) // Other fields are skipped.
	return fields
}

func TestEveryOperationIsAsTheOpenAPIFileSays(t *testing.T) {
	c := newClient(t)
	c.expect("GET /v1/openapi.yaml", "", 200, "openapi: 3.1.0")
	c.expect("GET /v1/policy", "", 200, `"pro/hour"`)
	c.expect("POST /v1/explain", `{"method": "GET", "path": "/chat", "key": "k"}`, 200, `"matched":true`)

	c.expect("POST /v1/check", `{"key": "k", "cost": 4}`, 200, `"allowed":true`, `"used":4`)
	c.expect("POST /v1/check", `{"key": "k", "cost": 6, "peek": true}`, 200, `"allowed":true`, `"used":4`)
	c.expect("POST /v1/check", `{"key": "k", "cost": 7}`, 200, `"allowed":false`, `"status":429`, `"retry_after":3`)
	ticket := must(json.Marshal(c.expect("POST /v1/check", `{"rule": "tokens", "identity": "acme", "cost": 50}`, 200, `"used":50`)["ticket"]))
	c.expect("POST /v1/settle", `{"amount": 8, "ticket": `+string(ticket)+`}`, 200, "true")
	c.expect("POST /v1/settle", `{"amount": 8, "ticket": `+string(ticket)+`}`, 200, "false")
	c.expect("GET /v1/usage?account=acme", "", 200, `"used":4`, `"used":8`)
	c.expect("POST /v1/reset", `{"account": "acme"}`, 200, `{"ok":true}`)
	c.expect("POST /v1/check", `{"key": "k", "path": "/chat", "peek": true}`, 200, `"remaining":10}`, `"remaining":100}`)
	c.expect("GET /v1/usage/daily?account=acme", "", 200, `"cost":4`)

	c.expect("POST /v1/bans", `{"address": "2001:db8::1", "for": "1h"}`, 200)
	c.expect("POST /v1/bans", `{"account": "a{b}", "for": "1h"}`, 200, "No key of the account")
	next := c.expect("GET /v1/bans?limit=1", "", 200, "2001:db8::/64")["next"]
	c.expect("GET /v1/bans?limit=1&cursor="+next, "", 200, "a{b}")
	c.expect("POST /v1/bans/lift", `{"address": "2001:db8::/64"}`, 200)
	c.expect("GET /v1/bans?limit=1", "", 200, "a{b}")

	key := "/v1/keys/" + c.expect("POST /v1/keys", `{"plan": "pro", "account": "b", "limits": ["5/s"], "expires": "2099-01-01"}`, 200, "pgk_")["id"]
	c.expect("POST "+key+"/plan", `{"plan": "pro"}`, 200)
	c.expect("POST "+key+"/edit", `{"expires": "2020-01-01", "name": "trial"}`, 200, `"status":"expired"`)
	c.expect("POST "+key+"/edit", `{"expires": ""}`, 200, `"status":"active"`, "trial", "5/s")
	c.expect("POST "+key+"/rotate", `{"grace": "1h"}`, 200, "pgk_")
	c.expect("POST "+key+"/edit", `{"expires": ""}`, 400, "rotated")
	c.expect("POST "+key+"/revoke", "", 200)
	if shown := c.expect("GET "+key, "", 200, `"status":"revoked"`); shown["key"]+shown["sha256"] != "" {
		t.Errorf("%v", shown)
	}
	c.expect("GET /v1/keys", "", 200, "successor")
	c.expect("GET /v1/keys/export", "", 200, "sha256")
	c.expect("POST /v1/keys/import", `{"keys": [{"sha256": "`+strings.Repeat("a", 64)+`", "plan": "pro", "account": "c"}]}`, 200, `"added":1`)
	c.expect("POST /v1/keys/forget", `{"all": true}`, 200)

	var file struct {
		Paths map[string]map[string]yaml.Node
	}
	if err := yaml.Load(openAPI, &file); err != nil {
		t.Fatal(err)
	}
	var described []string
	for path, methods := range file.Paths {
		for method := range methods {
			described = append(described, strings.ToUpper(method)+" "+path)
		}
	}
	slices.Sort(described)
	served, called := slices.Sorted(maps.Keys(new(api).routes())), slices.Sorted(maps.Keys(c.called))
	if !slices.Equal(served, described) || !slices.Equal(served, called) {
		t.Errorf("served:    %q\ndescribed: %q\ncalled:    %q", served, described, called)
	}
}

func TestBadRequestsNameTheirCause(t *testing.T) {
	c := newClient(t)
	c.expect("POST /v1/check", `{"rule": "token", "identity": "a"}`, 400, "no rule")
	c.expect("POST /v1/check", `{"rule": "tokens", "key": "k"}`, 400, "either")
	c.expect("POST /v1/check", `{"key": "k", "cost": -1}`, 400, "cost")
	c.expect("POST /v1/check", `{"headers": {"a": "b"}}`, 400, `"headers cannot be this JSON object`)
	c.expect("POST /v1/keys/"+keys.ID(sha256.Sum256([]byte("k")))+"/revoke", "", 400, "keys.static")
	c.expect("POST /v1/settle", `{"ticket": "x"}`, 400, "ticket")
	c.expect("POST /v1/keys", `{"plan": "pro", "acount": "a"}`, 400, "acount")
	c.expect("POST /v1/keys", `{"plan": "pro", "account": "a", "expires": "2020-01-01"}`, 400, "in the past")
	c.expect("POST /v1/keys/import", strings.Repeat(" ", maxBody+1), 400, "too large")
	c.expect("GET /v1/keys/0123456789abcdef", "", 404)
	c.expect("GET /v1/keys?limit=0", "", 400, "limit")
	c.expect("GET /v1/usage?account=nobody", "", 404, "no plan")
	c.expect("GET /v1/usage?address=x", "", 400, "not an IP address")
	c.expect("POST /v1/bans", `{"for": "1h"}`, 400, "account or an address")
}

func TestAKeyOutlivesTheRulesThatItNames(t *testing.T) {
	c := newClient(t)
	c.expect("POST /v1/keys", `{"plan": "pro", "account": "b", "rules": {"tokns": "5/h"}}`, 400, "tokns")
	made := c.expect("POST /v1/keys", `{"plan": "pro", "account": "b", "rules": {"tokens": "5/h"}}`, 200)
	key, check := "/v1/keys/"+made["id"], `{"key": "`+made["key"]+`"}`
	withoutRule := must(plans.Parse("p.yaml", []byte("plans: {pro: {limits: 10/h}}")))
	c.gate.SetPolicy(withoutRule)
	c.expect("POST /v1/check", check, 200, `"allowed":true`, `"plan":"pro"`)
	c.expect("POST "+key+"/plan", `{"plan": "pro"}`, 200, `no rule \"tokens\"`)
	c.expect("POST "+key+"/edit", `{"rules": {"other": "1/s"}}`, 400, "other")

	fresh, backup := newClient(t), must(c.gate.Keys().Manager().Get(t.Context(), made["id"]))
	fresh.gate.SetPolicy(withoutRule)
	fresh.expect("POST /v1/keys/import", `{"keys": [`+string(must(json.Marshal(backup)))+`]}`, 200, `"added":1`)

	c.gate.SetPolicy(must(plans.Parse("p.yaml", []byte("plans: {gold: {limits: 10/h}}"))))
	c.expect("GET "+key, "", 200, "gets 503: unknown plan")
	c.expect("POST "+key+"/edit", `{"plan": "gold", "rules": ""}`, 200, `"status":"active"}`)
	c.expect("POST /v1/check", check, 200, `"plan":"gold"`)
}

func TestTheTokenIsRequired(t *testing.T) {
	for header, want := range map[string]int{"Bearer right": 404, "bearer right": 404, "Bearer righ": 401, "Basic right": 401, "right": 401, "": 401} {
		request, recorder := httptest.NewRequest(http.MethodGet, "/", nil), httptest.NewRecorder()
		request.Header.Set("Authorization", header)
		RequireToken("right", http.NotFoundHandler()).ServeHTTP(recorder, request)
		if recorder.Code != want {
			t.Errorf("%q: %d, want %d", header, recorder.Code, want)
		}
	}
}
