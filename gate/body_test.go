package gate

import (
	"strings"
	"testing"
)

func post(path, body string, headers ...string) *Request {
	r := request("POST "+path, append(headers, "content-type:application/json")...)
	r.Body = []byte(body)
	return r
}

func TestEachModelHasItsOwnCounterAndLimits(t *testing.T) {
	r := newRig(t, open+`rules:
  - {name: each, match: {path: /v1/**}, by: [caller, "body:model"], limits: 2/h}
  - {name: large, match: {path: /v1/**, body: {model: "large*"}}, limits: 1/h}`)
	long := `{"messages": "` + strings.Repeat("a", 3<<20) + `", "model": "large-1"}`
	r.expect(post("/v1/chat", long), 200)
	equal(t, r.expect(post("/v1/chat", `{"model": "LARGE-2"}`), 429).Rule, "large")
	r.expect(post("/v1/chat", `{"model": "small"}`), 200)
	r.expect(post("/v1/chat", `{"model": "Sm\u0061ll"}`), 200, 429)
	r.expect(post("/v1/chat", `{"model": "tiny"}`), 200)
}

func TestABodyThatARuleCannotReadIsRefused(t *testing.T) {
	r := newRig(t, open+`
max_body: 1024
rules:
  - {name: r, match: {path: /v1/**}, by: "body:model", limits: 9/h}
  - {name: trial, shadow: true, by: "body:user", limits: 9/h}`)
	for _, body := range []string{`{"model": "a", "model": "b"}`, `{"Model": "a"}`, `{"model": `, "model=a"} {
		r.expect(post("/v1/chat", body), 400)
		r.expect(post("/upload", body), 200)
	}
	r.expect(post("/v1/chat", `{"model": "a"}`, "content-encoding:gzip"), 400)
	r.expect(post("/v1/chat", `{"model": "a", "user": 1, "user": 2}`), 200)

	cut := post("/v1/chat", `{"model": "a"}`)
	cut.BodyIsCut = true
	for _, large := range []*Request{cut, post("/v1/chat", strings.Repeat(" ", 1025)), post("/v1/chat", "", "content-length:1025")} {
		r.expect(large, 413)
	}

	unsent := post("/v1/chat", "")
	unsent.Declared = ParseDeclaration("settles")
	equal(t, strings.Contains(r.expect(unsent, 503).Detail, `"body"`), true)
}

func TestACallerWithoutAKeyHasNoBodyRead(t *testing.T) {
	r := newRig(t, "plans: {p: {limits: 1/h}}\nrules: {name: r, match: {path: /v1/**}, by: 'body:model', limits: 9/h}")
	r.expect(post("/v1/chat", "junk"), 401)
}

func TestAnExpressionReadsTheBody(t *testing.T) {
	r := newRig(t, open+`rules: {name: r, limits: 10/h, charge: "cel:size(body.items)"}`)
	equal(t, r.expect(post("/", `{"items": [1, 2, 3]}`), 200).Tightest.Remaining(), 7)
	r.expect(post("/", `{}`), 400)
}

func TestAnLLMCallReservesItsOwnLimitAndNeedsAPrice(t *testing.T) {
	r := newRig(t, open+`
prices: [{model: "large*", input: 0, output: 10}]
rules:
  - {name: output, limits: 9000/h, charge: {llm: output_tokens}}
  - {name: written, limits: 9000/h, charge: {llm: total_tokens, reserve: 7}}
  - {name: spend, limits: 5.00/month, charge: {llm: cost}}`)
	charges := r.Explain(t.Context(), post("/v1/chat/completions", `{"model": "large", "max_tokens": 300}`)).Charges
	reserves := map[string]int64{}
	for _, charge := range charges {
		reserves[charge.Rule] = charge.Cost
	}
	equal(t, [3]int64{reserves["output"], reserves["written"], reserves["spend"]}, [3]int64{300, 7, 3000})
	limits := r.expect(post("/v1/chat/completions", `{"model": "large"}`), 200).Limits()
	equal(t, limits[len(limits)-3].Used, 1024)
	equal(t, r.expect(post("/v1/chat/completions", `{"model": "other"}`), 400).Detail, `The model "other" has no price.`)

	unfollowed := post("/v1/chat/completions", `{"model": "large"}`)
	unfollowed.Declared = ParseDeclaration("settles body")
	equal(t, strings.Contains(r.expect(unfollowed, 503).Detail, `"follows"`), true)
}
