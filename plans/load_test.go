package plans_test

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/plans/view"
)

func parse(t testing.TB, text string) *plans.Policy {
	t.Helper()
	policy, err := plans.Parse("p.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return policy
}

func TestEveryProblemIsReportedAtOnceWithoutKeys(t *testing.T) {
	_, err := plans.Parse("p.yaml", []byte(`anonymus: free
plans:
  free: {limits: [5/fortnight, -1/s]}
keys:
  static:
    - {key: s3cret-1, plan: fre}
    - {key: s3cret-1, plan: free}
    - {s3cret-2: free}
    - {key: s3cret 3, plan: free}
    - {sha256: s3cret-4, plan: free}
    - s3cret-5
`))
	want := `p.yaml:1: unknown field "anonymus"; did you mean "anonymous"?
p.yaml:3: "5/fortnight": unknown unit of time; use s, min, h, day, week, month or year
p.yaml:3: "-1/s": the count is negative
p.yaml:6: unknown plan "fre"; did you mean "free"?
p.yaml:7: this key is listed twice; it is also on line 6
p.yaml:8: unknown field; expected one of key, sha256, plan, account, limits, rules, cap, allow, renews, expires
p.yaml:9: a key is up to 1024 characters of printable ASCII, with no spaces or commas
p.yaml:10: sha256 must be 64 hexadecimal digits
p.yaml:11: expected fields here, such as name: value (with a space after the colon)`
	if !errors.As(err, new(plans.Problems)) || err.Error() != want {
		t.Errorf("got:\n%v\nwant:\n%s", err, want)
	}
}

func TestFaultsNameTheirCause(t *testing.T) {
	t.Setenv("SECRET", "hunter2")
	plan := func(text string) string { return "plans: {p: " + text + "}" }
	rule := func(text string) string { return plan("{limits: 1/s}") + "\nrules: {name: r, " + text + "}" }
	for text, want := range map[string]string{
		"":                                      "the file is empty",
		"namespace: a":                          "no plans and no rules",
		"plans:\n\tp: 1":                        "p.yaml:2: not valid YAML",
		"a: 1\n---\nb: 2":                       "second YAML document",
		"keys: {static: {key: *hunter2}}":       "names no anchor",
		"plans: &a {<<: *a}":                    "expected fields",
		"plans: {p: {limits: 1/s}, P: {}}":      "already on line 1",
		"namespace: ${UNSET_NAME}":              "UNSET_NAME is not set",
		"keys: {static: {key: $ACME_KEY}}":      `as "${NAME}"`,
		"keys: {static: {key: $(acme)}}":        `as "${NAME}"`,
		"keys: {static: {expires: 2027-02-29}}": "no such day",
		"namespace: a{b}":                       "a name has up to 64",
		"block: 10.0.0.0/33":                    "expected an address",
		"headers: [none, ietf]":                 "stands alone",
		"headers: {x-a: '{limt}'}":              `did you mean "limit"`,
		"headers: {content-length: '1'}":        "cannot be set",
		"refusal: {status: 200}":                "from 400 to 599",
		`refusal: {body: '{"a": {path}}'}`:      "not valid JSON",
		"identity: {trusted_proxies: '::/0'}":   "trusting every address",
		"identity: {key_headers: []}":           "at least one",
		plan("{}"):                              "has no limits",
		plan("{limits: 1/s, unlimited: true}"):  "unlimited, yet has limits",
		plan("{limits: '${SECRET}'}"):           `"${SECRET}": a rate is COUNT/PERIOD`,
		plan("{limits: [60, 100]}"):             "write [[60, 100]]",
		plan("{limits: [1,000/day]}"):           "with no commas",
		plan("{limits: [1/min, 2/60s]}"):        "share one counter",
		plan("{limits: 1/M}"):                   "minute or a month",
		plan("{limits: 1/3month}"):              "a calendar window is one",
		plan("{limits: 1/s, rules: {x: 1/s}}"):  `unknown rule "x"`,

		"identity: {trusted_hops: 1, trusted_proxies: 10.0.0.0/8}": "not both",
		plan("{limits: {rate: 1/30d, window: calendar}}"):          "a calendar window is one",
		plan("{limits: {rate: 1/day, zone: Europe/Berlin}}"):       "zone needs window: calendar",
		plan("{limits: {rate: 1/month, zone: Local}}"):             "unknown zone",
		plan("{limits: {rate: 1/s, burst: 2}}"):                    "burst needs window: bucket",
		plan("{limits: {rate: 100000000/day, window: bucket}}"):    "holds at most 46296296",

		rule("match: {path: login}"):                              "starts with /",
		rule("match: {path: /a/**/b}"):                            "only for the end",
		rule("match: {path: '/users/:id'}"):                       "{id}",
		rule("match: {path: '/users/<int:id>'}"):                  "as {name}",
		rule("match: {path: '/users/[id]'}"):                      "as {name}",
		rule("match: {path: '/a, /b'}"):                           "[/a, /b]",
		rule("match: {}"):                                         "match is empty",
		rule("match: {method: 'GET, POST'}"):                      "not an HTTP method",
		rule("match: {host: 'a.example:443'}"):                    "no scheme or port",
		rule("match: {when: 'path'}"):                             "must give bool",
		rule("match: {when: 'pth == 1'}"):                         "undeclared reference",
		rule("match: {when: 'size(headers) > 1'}"):                "literal name",
		rule(`match: {when: "headers['X-A'] == ''"}`):             "lower case",
		rule("by: 'path:id'"):                                     "no path of the rule has {id}",
		rule("by: [all, caller]"):                                 "cannot be combined",
		rule("by: addrezs"):                                       `did you mean "address"`,
		rule("charge: {reserve: 1}"):                              "needs status",
		rule("charge: {status: 99}"):                              "a status is like",
		rule("charge: {status: !304 }"):                           "quote a value that starts with !",
		rule("exempt: true, limits: 1/s"):                         "cannot have limits",
		rule("exempt: true, match: {plan: p}"):                    "before the key is read",
		rule("shadow: true, public: true"):                        "changes no answer",
		rule("limits: 1/s, ban: {after: 3, for: 1h}"):             "needs the field within",
		rule("limits: 1/s, backoff: {max: 10}"):                   "a period is a whole number and one unit",
		plan("{limits: 1/s}") + "\nrules: [{name: a}, {name: A}]": "two rules named",

		"headers: {x-a: '{remainin_:plan}'}":                  `did you mean "remaining"`,
		"headers: {x-a: '{{limit}}'}":                         "single braces",
		"headers: {x-a: '{path:plan}'}":                       "takes no name",
		"errors: google":                                      "expected one of openai, anthropic",
		"cors: {origins: app.example}":                        "an origin is like",
		"cors: {origins: 'https://app.example/page'}":         "with no path",
		"cors: {origins: '*', credentials: true}":             "list the origins",
		"max_body: 65MiB":                                     "from 1 byte to 64 MiB",
		"prices: {model: m, input: '2,50', output: 1}":        "no comma or currency sign",
		"prices: {model: m, input: 1}":                        "needs the field output",
		"notify: {url: 'ftp://hunter2', secret: c2VjcmV0}":    "starts with http",
		"notify: {url: 'https://a.example', secret: hunter2}": "Standard Webhooks",
		"notify: {at: 80}":                                    "with its % sign",

		plan("{limits: 1/s}") + "\nheaders: {x-a: '{limit:p/secnd}'}":                `did you mean "p/second"`,
		plan("{limits: {rate: 1/s, hidden: true}}") + "\nerrors: '{limit:p/second}'": "that callers may see",
		plan("{limits: 1.50/day}"):                                                          "decimals are money",
		plan("{limits: 1/s, ban: {for: 1h, status: 401}}"):                                  "only a rule's ban",
		plan("{limits: [{rate: 1/day, beyond: credit}, {rate: 9/month, beyond: overage}]}"): "billed twice",

		rule("by: all, limits: {rate: 1/day, beyond: credit}"): "must have caller or key",
		rule("charge: {llm: cost}"):                            "needs prices",
		rule("charge: {llm: total_tokens, response_json: a}"):  "not both",
		rule("charge: {status: 200, ask_usage: false}"):        "needs llm",
		rule("match: {body: {options: {size: 1}}}"):            "with dots",
		rule("by: 'body:messages[0]'"):                         "cannot be indexed",
		rule("exempt: true, match: {body: {a: b}}"):            "before the body is read",
		rule("ban: {for: 1h, status: 404}"):                    "plangate's own 401 and 429",
	} {
		_, err := plans.Parse("p.yaml", []byte(text))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s\n got: %v\nwant: %s", text, err, want)
		}
	}
}

func TestAFileAsPeopleSaveAndTypeItMeansTheSame(t *testing.T) {
	t.Setenv("RATE", " 5/s\n")
	clean := `anonymous: free
identity: {key_headers: [x-token], strip_key: true}
never_limit: ["account:acme", 192.0.2.0/24]
plans:
  free: {limits: [5/s, {rate: 20/day, window: fixed}]}
rules:
  - {name: r, match: {method: [POST]}, by: [caller, "header:x-a"], limits: [1000/15min]}
`
	typed := `---
Anonymous: FREE
IDENTITY: {Key-Headers: " X-Token ", strip_key: Yes}
never_limit: [account: acme, "::ffff:192.0.2.9/120"]
plans:
  free: {<<: {limits: ["${RATE}", {Rate: [86400, 20], Window: Fixed}]}}
rules: {name: r, match: {method: post}, by: [Header: X-A, Caller], limits: "1_000` + "\u00a0" + `PER 15 Minutes"}
---
`
	want := view.OfPolicy(parse(t, clean))
	for _, text := range []string{"\ufeff" + clean, strings.ReplaceAll(clean, "\n", "  \r\n"), typed} {
		got := view.OfPolicy(parse(t, text))
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s\n got %+v\nwant %+v", text, got, want)
		}
	}
}

func manyKeys(n int) []byte {
	text := []byte("plans: {pro: {limits: 5/s}}\nkeys:\n  static:\n")
	for i := range n {
		text = fmt.Appendf(text, "    - {sha256: \"%064x\", plan: pro, account: customer-%d}\n", i, i)
	}
	return text
}

func TestAFilePastTheSizeLimitIsRefused(t *testing.T) {
	if size := len(manyKeys(250_000)); size > plans.MaxFileSize {
		t.Errorf("250,000 keys take %d bytes", size)
	}
	_, err := plans.Parse("p.yaml", make([]byte, plans.MaxFileSize+1))
	if err == nil || !strings.Contains(err.Error(), "at most 32 MiB") {
		t.Error(err)
	}
}

func BenchmarkLoad100000Keys(b *testing.B) {
	text := string(manyKeys(100_000))
	for b.Loop() {
		parse(b, text)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("plans: {p: &p {limits: [1/s, [2, 3]], rules: {r: 1/h}}, q: *p}\nrules: {name: r, by: [key], charge: {status: 4xx}}\nkeys: {static: {key: k, plan: q, limits: 2/s}}")
	f.Add("rules: {name: r, match: {path: '/{a}/**', when: \"'a' in query\"}, refusal: {body: {a: ['{path}', 1]}}}")
	f.Fuzz(func(t *testing.T, text string) {
		policy, err := plans.Parse("p.yaml", []byte(text))
		if err != nil {
			return
		}
		policy.Warnings()
		view.OfPolicy(policy)
		for _, plan := range policy.Plans {
			for _, limit := range plan.Terms.Limits {
				err := limit.Validate()
				if err != nil {
					t.Error(err)
				}
			}
		}
	})
}
