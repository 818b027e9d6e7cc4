package plans

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func parse(t testing.TB, text string) *Policy {
	t.Helper()
	policy, err := Parse("p.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return policy
}

func TestEveryProblemIsReportedAtOnceWithoutKeys(t *testing.T) {
	_, err := Parse("p.yaml", []byte(`anonymus: free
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
p.yaml:8: unknown field; expected one of key, sha256, plan, account, limits, rules, renews, expires
p.yaml:9: a key is up to 1024 characters of printable ASCII, with no spaces or commas
p.yaml:10: sha256 must be 64 hexadecimal digits
p.yaml:11: expected fields here, such as name: value (with a space after the colon)`
	if !errors.As(err, new(Problems)) || err.Error() != want {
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
	} {
		if _, err := Parse("p.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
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
	want := parse(t, clean).View()
	for _, text := range []string{"\ufeff" + clean, strings.ReplaceAll(clean, "\n", "  \r\n"), typed} {
		if got := parse(t, text).View(); !reflect.DeepEqual(got, want) {
			t.Errorf("%s\n got %+v\nwant %+v", text, got, want)
		}
	}
}

func TestAKeysLimitReplacesThatOfItsPeriodAndKeepsItsCounter(t *testing.T) {
	policy := parse(t, `
plans: {p: {limits: [5/s, {rate: 200/day, window: calendar, zone: Asia/Tokyo, name: daily}], rules: {r: [7/min, 70/h]}}}
rules: {name: r, limits: 1/s}
keys: {static: {key: k, plan: p, limits: [900/day, 50/h], rules: {r: 9/min}}}`)
	describe := func(view TermsView) (limits []string) {
		for _, l := range view.Limits {
			limits = append(limits, strings.TrimSpace(fmt.Sprint(l.Name, " ", l.Count, " ", l.Zone)))
		}
		return limits
	}
	own := policy.Keys[0].Plan
	got := slices.Concat(describe(ViewTerms(own.Terms)), describe(ViewTerms(own.TermsOf(policy.Rules[0]))), describe(ViewTerms(policy.Plans[0].Terms)))
	want := []string{"p/second 5", "daily 900 Asia/Tokyo", "p/hour 50", "r/hour 70", "r/minute 9", "p/second 5", "daily 200 Asia/Tokyo"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWarnings(t *testing.T) {
	got := parse(t, `
anonymous: a
plans: {a: {limits: [10/s, 2/min]}, b: {limits: 0/s}}
rules:
  - {name: big, plan_cost: 3, match: {plan: a}}
  - {name: idle, match: {method: [post, psot]}}
  - {name: shared, by: all, limits: 5/s, charge: 6, backoff: {max: 1h}}
`).Warnings()
	want := []string{
		"plan a: 2 per minute is reached before 10 per second",
		"rule big costs the plan 3, which never fits 2 per minute of plan a",
		"plan b can never pass: a cost of 1 does not fit 0 per second",
		"rule idle has no limits and changes nothing",
		"rule idle matches the method PSOT, which is not a usual one",
		"rule shared can never pass: a cost of 6 does not fit 5 per second",
		"rule shared shares its counters between callers, so its refusals are not offences; add caller or address to by",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got:\n%s", strings.Join(got, "\n"))
	}
}

func manyKeys(n int) []byte {
	text := []byte("plans: {pro: {limits: 5/s}}\nkeys:\n  static:\n")
	for i := range n {
		text = fmt.Appendf(text, "    - {sha256: \"%064x\", plan: pro, account: customer-%d}\n", i, i)
	}
	return text
}

func TestSizeLimit(t *testing.T) {
	if size := len(manyKeys(250_000)); size > MaxFileSize {
		t.Errorf("250,000 keys take %d bytes", size)
	}
	if _, err := Parse("p.yaml", make([]byte, MaxFileSize+1)); err == nil || !strings.Contains(err.Error(), "at most 32 MiB") {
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
		policy, err := Parse("p.yaml", []byte(text))
		if err != nil {
			return
		}
		policy.Warnings()
		policy.View()
		for _, plan := range policy.Plans {
			for _, limit := range plan.Terms.Limits {
				if err := limit.Validate(); err != nil {
					t.Error(err)
				}
			}
		}
	})
}
