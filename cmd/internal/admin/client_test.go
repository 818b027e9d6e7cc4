package admin

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.uber.org/zap"
	"go.yaml.in/yaml/v4"

	"github.com/plangate/plangate/cmd/internal/audit"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/gate/operator"
	"github.com/plangate/plangate/internal/testing/testbooks"
	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store/sqlitestore"
)

// client calls the API, and holds each good request and every answer to the OpenAPI description.
type client struct {
	t       *testing.T
	gate    *gate.Gate
	db      *sqlitestore.Store
	api     *API
	token   string
	schemas *jsonschema.Compiler
	called  map[string]bool
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

const testPolicy = `
usage_history: 7d
plans: {pro: {limits: 10/h, concurrent: 50}, prepaid: {limits: {rate: 0/month, beyond: credit}}}
keys: {static: {key: k, plan: pro, account: acme}}
rules: {name: tokens, match: {path: /chat}, limits: 100/h, charge: {response_json: n, reserve: 30}}`

func parsePolicy(text string) *plans.Policy { return must(plans.Parse("p.yaml", []byte(text))) }

func newClient(t *testing.T) *client { return newClientWith(t, testPolicy, nil) }

func newClientWith(t *testing.T, policyText string, source keys.Source) *client {
	policy := parsePolicy(policyText)
	file := filepath.Join(t.TempDir(), "a.db")
	db := must(sqlitestore.Open(file, sqlitestore.Options{}))
	kept := testbooks.Open(t, "sqlite:"+file)
	refusals := operator.NewRefusalLog(db, policy.Namespace)
	g := gate.New(policy, db, gate.Options{Books: kept, Keys: keys.Options{Source: source}, Observe: refusals.Observe})
	t.Cleanup(func() {
		_ = g.Close()
		_ = db.Close()
	})
	api := New(Config{
		Gate: g, Store: db, Books: kept, Namespace: policy.Namespace, RootToken: "root-s3cret",
		Refusals: refusals, KeepAudit: audit.DefaultKeep, Log: zap.NewNop(),
	})
	api.SetOverview(func(context.Context) Overview { return Overview{} })
	c := &client{t: t, gate: g, db: db, api: api, token: "root-s3cret", schemas: jsonschema.NewCompiler(), called: map[string]bool{}}
	var document any
	err := yaml.Load(must(OpenAPI()), &document)
	if err == nil {
		err = c.schemas.AddResource("mem:api", document)
	}
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// as returns a client with a new token of a role.
func (c *client) as(role string) *client {
	other := *c
	other.token = c.expect("POST /v1/tokens", `{"name": "`+role+`", "role": "`+role+`"}`, 200)["token"]
	return &other
}

func (c *client) conforms(pointer, text string) {
	c.t.Helper()
	schema := must(c.schemas.Compile("mem:api#" + pointer + "/schema"))
	err := schema.Validate(must(jsonschema.UnmarshalJSON(strings.NewReader(text))))
	if err != nil {
		c.t.Errorf("%s: %v", text, err)
	}
}

// send takes "METHOD TARGET". It also returns the pattern of the route.
func (c *client) send(line, body string) (status int, answer, pattern string) {
	method, target, _ := strings.Cut(line, " ")
	request := httptest.NewRequest(method, target, strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+c.token)
	recorder := httptest.NewRecorder()
	c.api.ServeHTTP(recorder, request)
	_, pattern = c.api.mux.Handler(request)
	return recorder.Code, recorder.Body.String(), pattern
}

// answer sends a request, and checks the answer's status, some of its parts, and its schema.
func (c *client) answer(line, body string, status int, parts ...string) string {
	c.t.Helper()
	got, answer, pattern := c.send(line, body)
	if got != status || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(answer, part) }) {
		c.t.Fatalf("%s %.200s: %d %s; want %d with %q", line, body, got, answer, status, parts)
	}
	c.called[pattern] = true
	method, path, _ := strings.Cut(pattern, " ")
	operation := "/paths/" + strings.NewReplacer("/", "~1", "{", "%7B", "}", "%7D").Replace(path) + "/" + strings.ToLower(method)
	if status != http.StatusOK {
		c.conforms("/components/responses/Problem/content/application~1problem+json", answer)
	} else if !strings.HasSuffix(path, ".yaml") {
		c.conforms(operation+"/responses/200/content/application~1json", answer)
		if body != "" {
			c.conforms(operation+"/requestBody/content/application~1json", body)
		}
	}
	return answer
}

// expect is answer, and returns the answer's text fields.
func (c *client) expect(line, body string, status int, parts ...string) map[string]string {
	c.t.Helper()
	fields := map[string]string{}
	_ = json.Unmarshal([]byte(c.answer(line, body, status, parts...)), &fields) // Other fields are skipped.
	return fields
}

// expectList walks a list two items at a time, and compares one field of each item.
func (c *client) expectList(target, field, want string) {
	c.t.Helper()
	var values []string
	for cursor := ""; ; {
		var page operator.Page[map[string]json.RawMessage]
		err := json.Unmarshal([]byte(c.answer("GET "+target+"&limit=2&cursor="+cursor, "", 200)), &page)
		if err != nil {
			c.t.Fatal(err)
		}
		for _, item := range page.Items {
			values = append(values, strings.Trim(string(item[field]), `"`))
		}
		cursor = page.Next
		if cursor == "" {
			break
		}
	}
	if got := strings.Join(values, ", "); got != want {
		c.t.Errorf("%s has the %s %q, want %q", target, field, got, want)
	}
}

// describedRoles returns the x-role of each operation in the description, by its pattern.
func describedRoles(t *testing.T) map[string]string {
	var file struct {
		Paths map[string]map[string]struct {
			Role string `yaml:"x-role"`
		}
	}
	err := yaml.Load(must(OpenAPI()), &file)
	if err != nil {
		t.Fatal(err)
	}
	roles := map[string]string{}
	for path, methods := range file.Paths {
		for method, operation := range methods {
			roles[strings.ToUpper(method)+" "+path] = operation.Role
		}
	}
	return roles
}
