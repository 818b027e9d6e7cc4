package admin

import (
	"encoding/json"
	"maps"
	"net/http"
	"path"
	"reflect"
	"sync"

	"github.com/danielgtaylor/huma/v2"

	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/keys"
)

// huma describes the routes, but does not serve them. It would answer a bad
// request with statuses and words other than those that the API promises.

// OpenAPI returns the API's description, in YAML.
var OpenAPI = sync.OnceValues(func() ([]byte, error) { return describe().YAML() })

// yamlText is an answer that is sent as it is.
type yamlText []byte

func (a *API) openAPI(*http.Request, struct{}) (yamlText, error) { return OpenAPI() }

const schemaPrefix = "#/components/schemas/"

// describer has the schemas of requests apart from those of answers, as a
// request may write a field in more ways.
type describer struct{ requests, answers huma.Registry }

func describe() *huma.OpenAPI {
	// An answer has an empty list, or none, but never null.
	huma.DefaultArrayNullable = false
	d := describer{
		requests: huma.NewMapRegistry(schemaPrefix, func(t reflect.Type, hint string) string { return schemaName(t, hint) + "Input" }),
		answers:  huma.NewMapRegistry(schemaPrefix, schemaName),
	}
	d.requests.RegisterTypeAlias(reflect.TypeFor[keys.Text](), reflect.TypeFor[textInput]())
	d.requests.RegisterTypeAlias(reflect.TypeFor[json.Number](), reflect.TypeFor[int]())
	d.answers.RegisterTypeAlias(reflect.TypeFor[json.Number](), reflect.TypeFor[float64]())
	d.answers.RegisterTypeAlias(reflect.TypeFor[gate.LimitStatus](), reflect.TypeFor[limit]())

	api := &huma.OpenAPI{
		OpenAPI: "3.1.0",
		Info: &huma.Info{
			Title:   "plangate admin API",
			Version: "1",
			Description: "Each call has an x-role: the least role that may make it. admin includes all roles, and support includes read. " +
				"An x-other-role may make it too. " +
				"An amount is a whole number, or a decimal where money is true.",
			License: &huma.License{Name: "Apache-2.0", Identifier: "Apache-2.0"},
		},
		Servers:  []*huma.Server{{URL: "http://127.0.0.1:8080"}},
		Security: []map[string][]string{{"token": {}}},
		Components: &huma.Components{
			Schemas: d.answers,
			SecuritySchemes: map[string]*huma.SecurityScheme{
				"token": {Type: "http", Scheme: "bearer", Description: "The server's PLANGATE_ADMIN_TOKEN, or a named token."},
			},
			Responses: map[string]*huma.Response{"Problem": {
				Description: "400 a bad request, 401 a wrong token, 403 a role that is too low, 404 not known, " +
					"409 not possible with this store or policy, 503 the store failed.",
				Content: content("application/problem+json", d.answers, reflect.TypeFor[Problem]()),
			}},
		},
	}
	for _, r := range routes {
		api.AddOperation(d.operation(r))
	}
	maps.Copy(d.answers.Map(), d.requests.Map())
	return api
}

func (d describer) operation(r *route) *huma.Operation {
	answer := map[string]*huma.MediaType{yamlType: {}}
	if r.out != reflect.TypeFor[yamlText]() {
		answer = content(jsonType, d.answers, r.out)
	}
	operation := &huma.Operation{
		OperationID: r.id,
		Method:      r.method,
		Path:        r.path,
		Summary:     r.summary,
		Description: r.description,
		Extensions:  map[string]any{"x-role": r.role},
		Responses: map[string]*huma.Response{
			"200":     {Description: "OK", Content: answer},
			"default": {Ref: "#/components/responses/Problem"},
		},
	}
	if r.otherRole != "" {
		operation.Extensions["x-other-role"] = r.otherRole
	}
	for _, p := range r.parameters {
		location := "query"
		if p.inPath {
			location = "path"
		}
		schema := huma.SchemaFromField(d.requests, p.field, "")
		described := &huma.Param{Name: p.name, In: location, Required: p.inPath, Description: schema.Description, Schema: schema}
		schema.Description = ""
		operation.Parameters = append(operation.Parameters, described)
	}
	if r.hasBody() {
		operation.RequestBody = &huma.RequestBody{Content: content(jsonType, d.requests, r.in)}
	}
	return operation
}

func content(mediaType string, schemas huma.Registry, t reflect.Type) map[string]*huma.MediaType {
	return map[string]*huma.MediaType{mediaType: {Schema: schemas.Schema(t, true, "")}}
}

// namePrefixes go before the names of some packages' types, which say too little without their package.
var namePrefixes = map[string]string{"view": "Policy", "audit": "Audit", "backup": "Backup", "descriptors": "Descriptor"}

// schemaNames has the types whose own names would mislead.
var schemaNames = map[reflect.Type]string{reflect.TypeFor[keys.Record](): "KeyRecord", reflect.TypeFor[gate.Usage](): "Usage"}

func schemaName(t reflect.Type, hint string) string {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	name, isRenamed := schemaNames[t]
	if isRenamed {
		return name
	}
	return namePrefixes[path.Base(t.PkgPath())] + huma.DefaultSchemaNamer(t, hint)
}

// textInput stands for a keys.Text in a request.
type textInput struct{}

// Schema implements huma.SchemaProvider.
func (textInput) Schema(schemas huma.Registry) *huma.Schema {
	const name = "Text"
	schemas.Map()[name] = &huma.Schema{
		Description: `Any value but a string stands for its JSON text. So limits may be ["5/s"], rules {"search": "5/min"}, and an amount 20.`,
		OneOf: []*huma.Schema{
			{Type: huma.TypeString},
			{Type: huma.TypeNumber},
			{Type: huma.TypeArray, Items: &huma.Schema{}},
			{Type: huma.TypeObject, AdditionalProperties: true},
		},
	}
	return &huma.Schema{Ref: schemaPrefix + name}
}

// limit stands for a gate.LimitStatus, whose MarshalJSON adds these amounts.
type limit struct {
	gate.LimitStatus
	Limit      json.Number `json:"limit"`
	Used       json.Number `json:"used" doc:"Includes credit_used and overage."`
	Remaining  json.Number `json:"remaining" doc:"Without credit or overage."`
	CreditUsed json.Number `json:"credit_used,omitempty" doc:"What this period has drawn."`
	Credit     json.Number `json:"credit,omitempty" doc:"The balance. A decision has it only once remaining is 0."`
	Overage    json.Number `json:"overage,omitempty" doc:"This period's excess."`
	Cap        json.Number `json:"cap,omitempty" doc:"The most that used may reach."`
}

// TransformSchema implements huma.SchemaTransformer. A check by rule has no method and no path.
func (check) TransformSchema(_ huma.Registry, schema *huma.Schema) *huma.Schema {
	schema.Required = nil
	return schema
}

// TransformSchema implements huma.SchemaTransformer. A record that is imported may lack these fields, but a stored one has them.
func (Key) TransformSchema(_ huma.Registry, schema *huma.Schema) *huma.Schema {
	schema.Required = append(schema.Required, "id", "account")
	return schema
}
