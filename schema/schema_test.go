package schema_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"

	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/schema"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var compiled = func() *jsonschema.Schema {
	compiler := jsonschema.NewCompiler()
	err := compiler.AddResource("urn:policy", must(jsonschema.UnmarshalJSON(bytes.NewReader(schema.Policy))))
	return must(must(compiler, err).Compile("urn:policy"))
}()

func validate(policy string) error {
	var value any
	err := yaml.Unmarshal([]byte(policy), &value)
	if err != nil {
		return err
	}
	return compiled.Validate(must(jsonschema.UnmarshalJSON(bytes.NewReader(must(json.Marshal(value))))))
}

func load(policy string) error {
	_, err := plans.Parse("policy.yaml", []byte(policy))
	return err
}

// place is a part of the schema, and a way to write a policy with a value there.
type place struct {
	*jsonschema.Schema
	wrap func(value string) string
}

// places lists each part of the schema once.
func places() (found []place) {
	seen := map[*jsonschema.Schema]bool{}
	var visit func(*jsonschema.Schema, func(string) string)
	visit = func(s *jsonschema.Schema, wrap func(string) string) {
		if s == nil || seen[s] {
			return
		}
		seen[s] = true
		found = append(found, place{s, wrap})
		for _, branch := range slices.Concat(s.AllOf, s.AnyOf, []*jsonschema.Schema{s.Ref}) {
			visit(branch, wrap)
		}
		// Backward, so that limits are met in a rule: the loader reads a key's only once it has a plan.
		for _, name := range slices.Backward(slices.Sorted(maps.Keys(s.Properties))) {
			visit(s.Properties[name], func(value string) string { return wrap(fmt.Sprintf("{%s: %s}", name, value)) })
		}
		each, _ := s.AdditionalProperties.(*jsonschema.Schema)
		visit(each, func(value string) string { return wrap("{named: " + value + "}") })
		item, _ := s.Items.(*jsonschema.Schema)
		visit(item, func(value string) string { return wrap("[" + value + "]") })
	}
	visit(compiled, func(value string) string { return value })
	return found
}

// The loader's messages list what it would have taken, so a wrong value in each
// place shows whether the schema says the same.
func TestSchemaHasTheLoadersFieldsChoicesAndRanges(t *testing.T) {
	listed := regexp.MustCompile(`expected one of ([\w, -]+)`)
	asked := 0
	expectNames := func(policy string, want []string) {
		asked++
		var got []string
		if match := listed.FindStringSubmatch(fmt.Sprint(load(policy))); match != nil {
			got = strings.Split(match[1], ", ")
		}
		slices.Sort(got)
		slices.Sort(want)
		if !slices.Equal(got, want) {
			t.Errorf("in %s\nthe loader takes %q\npolicy.schema.json has %q", policy, got, want)
		}
	}
	for _, p := range places() {
		switch {
		case p.AdditionalProperties == false:
			expectNames(p.wrap("{zzzzzzzz: 1}"), slices.Collect(maps.Keys(p.Properties)))
		case p.Enum != nil:
			expectNames(p.wrap("zzzzzzzz"), strings.Fields(fmt.Sprintln(p.Enum.Values...)))
		case p.Maximum != nil && p.Pattern == nil:
			policy := p.wrap("-1")
			want := fmt.Sprintf("a whole number from %s to %s", p.Minimum.RatString(), p.Maximum.RatString())
			err := load(policy)
			if !regexp.MustCompile(want + `\b`).MatchString(fmt.Sprint(err)) {
				t.Errorf("in %s\nthe schema wants %s, but the loader says: %v", policy, want, err)
			}
		}
	}
	if asked < 12 {
		t.Errorf("only %d lists of names were compared", asked)
	}
}

func TestSchemaAcceptsItsOwnSuggestions(t *testing.T) {
	var source struct {
		Definitions map[string]struct {
			Examples []json.RawMessage
			AnyOf    []struct{ Examples []json.RawMessage }
		}
	}
	err := json.Unmarshal(schema.Policy, &source)
	if err != nil {
		t.Fatal(err)
	}
	for definition, field := range map[string]string{
		"rate": "limits: %s", "duration": "limits: 1/s, lease: %s", "by": "limits: 1/s, by: %s",
		"status": "limits: 1/s, charge: {status: %s}", "caller": "limits: 1/s, never_limit: %s",
	} {
		examples := source.Definitions[definition].Examples
		for _, branch := range source.Definitions[definition].AnyOf {
			examples = append(examples, branch.Examples...)
		}
		if len(examples) == 0 {
			t.Errorf("%s has no examples", definition)
		}
		for _, example := range examples {
			policy := fmt.Sprintf(`rules: {name: r, match: {path: "/{id}"}, `+field+"}", example)
			err := errors.Join(load(policy), validate(policy))
			if err != nil {
				t.Errorf("%s: %v", policy, err)
			}
		}
	}
}

func TestSchemaAndLoaderAgree(t *testing.T) {
	t.Setenv("COUNT", "5")
	t.Setenv("MODE", "local")
	const plan = "plans: {a: {limits: 1/s}}\n"
	for policy, valid := range map[string]bool{
		"plans: {a: {limits: [[1, 5], 10 per day, {rate: [60, 9]}]}}":     true,
		"plans: {a: {limits: '${COUNT}/s', concurrent: '${COUNT}'}}":      true,
		"plans: {a: {concurrent: 1_000, unlimited: no}}":                  true,
		plan + "on_store_error: ${MODE}\nkeys:\nrules:":                   true,
		plan + "block: [{account: acme}, 10.0.0.0/8]":                     true,
		plan + "headers: [ietf, {x-reset: '{reset_unix}'}]":               true,
		plan + "keys: {static: {key: 1234, plan: a}}":                     true,
		"rules: {name: r, limits: 1/s, by: {header: x}, charge: 2}":       true,
		"rules: {name: r, limits: 1/s, charge: {cel: 'size(path)'}}":      true,
		"rules: {name: r, limits: 1/s, match: {header: {x-v: [1, two]}}}": true,

		plan + "max_body: 2 MiB\nerrors: openai\ncors: {origins: '*'}":                        true,
		plan + "errors: '{detail}'":                                                           true,
		plan + "notify: {url: 'https://a.example', secret: c2VjcmV0, at: 90%}":                true,
		"rules: {name: r, charge: 0.01, limits: {rate: 2.50/day, cap: 9.5, beyond: overage}}": true,
		"rules: {name: r, ban: {for: 1h, status: [401, 429]}}":                                true,

		plan + "prices: {model: m, each: {character: 0.0000005}}":                              true,
		plan + "prices: {model: m, from: 2027-01-15, input: 1, output: 2, tiers: {flex: 0.5}}": true,
		"rules: {name: r, charge: {llm: total_tokens, unmetered: [websocket, batches]}}":       true,

		plan + "prices: {model: m, input: 1, each: {web_search: 0.01}}":      false,
		plan + "prices: {model: m, input: 1, output: 2, above: {tokens: 9}}": false,
		"plans: {a: {limits: 1/s, price_factor: 0}}":                         false,
		"rules: {name: r, limits: 1/s, ban: {after: 3, for: 1h}}":            false,
		"rules: {name: r, limits: 1/s, charge: -1}":                          false,
		plan + "cors: {credentials: true}":                                   false,
		plan + "max_body: 2 GiB":                                             false,
		plan + "errors: google":                                              false,
		plan + "prices: {model: m, input: $1, output: 2}":                    false,
		"rules: {name: r, ban: {for: 1h, status: 404}}":                      false,
		"plans: {a: {limit: 1/s}}":                                           false,
		"plans: {a: {limits: 5}}":                                            false,
		"plans: {a: {limits: [1, 5]}}":                                       false,
		"plans: {a: {limits: '1,000/day'}}":                                  false,
		"plans: {a: {limits: {window: fixed}}}":                              false,
		"plans: {a: {limits: 1/s, ban: {after: 3}}}":                         false,
		plan + "keys: {static: {plan: a}}":                                   false,
		plan + "lease: 30":                                                   false,
		plan + "namespace: two words":                                        false,
		"rules: {limits: 1/s}":                                               false,
		"rules: {name: r, limits: 1/s, match: {}}":                           false,
		"rules: {name: r, limits: 1/s, by: user}":                            false,
		"rules: {name: r, limits: 1/s, charge: {status: 4x}}":                false,
		"rules: {name: r, limits: 1/s, charge: {status: 600}}":               false,
	} {
		loaded, validated := load(policy), validate(policy)
		if (loaded == nil) != valid || (validated == nil) != valid {
			t.Errorf("%s\nwant valid: %t\nloader: %v\nschema: %v", policy, valid, loaded, validated)
		}
	}
}

func TestEveryPolicyInTheRepositoryLoadsAndFitsTheSchema(t *testing.T) {
	hasPlans := regexp.MustCompile(`(?m)^plans:`)
	var checked []string
	for _, pattern := range []string{"*.yaml", "cmd/internal/cli/*.yaml", "examples/*.yaml", "examples/*/*.yaml", "*.md", "docs/*.md", "docs/*/*.md"} {
		for _, file := range must(filepath.Glob(filepath.Join(testenv.Root(t), pattern))) {
			for _, text := range yamlIn(file) {
				for _, variable := range regexp.MustCompile(`\$\{(\w+)\}`).FindAllStringSubmatch(text, -1) {
					t.Setenv(variable[1], sampleValue(variable[1]))
				}
				// Other YAML is a part of a policy, or none.
				if load(text) != nil && !hasPlans.MatchString(text) {
					continue
				}
				checked = append(checked, filepath.Base(file))
				err := errors.Join(load(text), validate(text))
				if err != nil {
					t.Errorf("%s: %v\n%s", file, err, text)
				}
			}
		}
	}
	if !slices.Contains(checked, "plangate.yaml") || !slices.Contains(checked, "starter.yaml") {
		t.Errorf("only these were checked: %q", checked)
	}
}

// sampleValue is valid wherever a variable of this name is used.
func sampleValue(variable string) string {
	if strings.HasSuffix(variable, "_URL") {
		return "https://example.com"
	}
	return "c2VjcmV0"
}

func yamlIn(file string) (texts []string) {
	content := string(must(os.ReadFile(file)))
	if filepath.Ext(file) == ".yaml" {
		return []string{content}
	}
	for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(content, -1) {
		texts = append(texts, block[1])
	}
	return texts
}
