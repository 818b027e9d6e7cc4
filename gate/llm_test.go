package gate

import (
	"fmt"
	"maps"
	"strings"
	"testing"
)

const llmPrices = `
prices:
  - {model: "large*", from: 2999-01-01, input: 900, output: 900}
  - {model: "large*", input: 2, output: 10, tiers: {priority: 2, fast: 3, flex: 0.5}, each: {web_search: 0.01}}
  - {model: "small*", input: 1, output: 1}
  - {model: by-piece, each: {image: 0.04, audio_second: 0.0001, character: 0.00001}}
  - {model: by-token, input: 1, output: 1, image_output: 40, audio_input: 5}
`

// statedUsage ends an answer that used 100 tokens of input and 10 of output.
const statedUsage = `"usage":{"prompt_tokens":100,"completion_tokens":10}}`

func llmPost(path, body string, headers ...string) *Request {
	r := post(path, body, headers...)
	r.Declared = ParseDeclaration("body settles follows")
	return r
}

// exchange follows a request to the end of a JSON answer.
func (r *rig) exchange(request *Request, answer string) {
	r.t.Helper()
	follower := r.follow(request)
	follower.ReadHeaders(200, func(string) string { return "" })
	follower.ReadBody([]byte(answer), true)
	equal(r.t, follower.End(r.t.Context(), Completed), nil)
}

// usedByLimit has what a subject has used of each limit that is in use, by its name and model.
func (r *rig) usedByLimit(subject Subject) map[string]int64 {
	r.t.Helper()
	usage, err := r.Usage(r.t.Context(), subject)
	equal(r.t, err, nil)
	used := map[string]int64{}
	for _, limit := range usage.Limits {
		if limit.Used > 0 {
			used[strings.TrimSpace(limit.Name+" "+limit.Model)] = limit.Used
		}
	}
	return used
}

func TestWhatACallCosts(t *testing.T) {
	const chat, images = "/v1/chat/completions", "/v1/images/generations"
	for name, c := range map[string]struct {
		path, fields, answer string
		want                 int64
		basis                Basis
	}{
		"the price in force":        {chat, `"model":"large"`, `{` + statedUsage, 300, AmountReported},
		"the tier that it got":      {chat, `"model":"large","service_tier":"priority"`, `{"service_tier":"default",` + statedUsage, 300, AmountReported},
		"a dear tier, unconfirmed":  {chat, `"model":"large","service_tier":"priority"`, `{` + statedUsage, 600, AmountReported},
		"a cheap tier, unconfirmed": {chat, `"model":"large","service_tier":"flex"`, `{` + statedUsage, 300, AmountReported},
		"a tier's other name":       {chat, `"model":"large","service_tier":"fast"`, `{"service_tier":"quick",` + statedUsage, 900, AmountReported},
		"a tier that came unasked":  {chat, `"model":"large"`, `{"service_tier":"turbo",` + statedUsage, 300, AmountUnpriced},
		"a search that is unstated": {chat, `"model":"large","web_search_options":{}`, `{` + statedUsage, 10_300, AmountReported},
		"a tool that is not used":   {chat, `"model":"large","tools":[{"type":"web_search"}]`, `{` + statedUsage, 300, AmountReported},
		"a dated fallback":          {chat, `"model":"large","models":["small"]`, `{"model":"small-0115",` + statedUsage, 110, AmountReported},
		"an unknown author":         {chat, `"model":"small","models":["large"]`, `{"model":"other",` + statedUsage, 300, AmountUnpriced},
		"the only model, renamed":   {chat, `"model":"large"`, `{"model":"small",` + statedUsage, 300, AmountReported},
		"audio that came unasked": {chat, `"model":"large"`,
			`{"usage":{"prompt_tokens":100,"completion_tokens":10,"prompt_tokens_details":{"audio_tokens":50}}}`, 300, AmountUnpriced},

		"images by the piece":  {images, `"model":"by-piece","n":2`, `{"data":[{"url":"a"},{"url":"b"}]}`, 80_000, AmountReported},
		"and stated as tokens": {images, `"model":"by-piece","n":2`, `{"data":[{"url":"a"},{"url":"b"}],` + statedUsage, 80_000, AmountReported},
		"images by the token":  {images, `"model":"by-token"`, `{"data":[{"url":"a"}],` + statedUsage, 500, AmountReported},
		"and stated as pieces": {images, `"model":"by-token"`, `{"data":[{"url":"a"}]}`, 166_400, AmountUnpriced},
		"the image tool, unstated": {"/v1/responses", `"model":"large","tools":[{"type":"image_generation","model":"small"}]`,
			`{"output":[{"type":"image_generation_call","result":"AAAA"}],` + statedUsage, 4460, AmountUnpriced},
		"a speech":                 {"/v1/audio/speech", `"model":"by-piece","input":"héllo"`, "ID3 sound", 50, AmountReported},
		"a transcript, no seconds": {"/v1/audio/transcriptions", `"model":"by-piece"`, `{"text":"` + strings.Repeat(" word", 30) + `"}`, 1200, AmountMissing},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, open+llmPrices+"rules: {name: r, limits: 9.00/day, charge: {llm: cost}}")
			var basis Basis
			r.options.Settled = func(_ string, b Basis) { basis = b }
			r.exchange(llmPost(c.path, "{"+c.fields+"}"), c.answer)
			equal(t, r.usedByRule(), c.want)
			equal(t, basis, c.basis)
		})
	}
}

func TestEachModelOfACallCountsInItsOwnLimits(t *testing.T) {
	r := newRig(t, `
plans: {p: {unlimited: true}}
keys: {static: {key: k, account: a, plan: p}}
rules:
  - {name: each, by: [caller, "body:model"], limits: 90000/day, charge: {llm: total_tokens}}
  - {name: large, match: {body: {model: "large*"}}, limits: 3000/day, charge: {llm: output_tokens}}
  - {name: barred, match: {when: "body.model == 'huge'"}, limits: 0/day}`)
	call := func(fields string) *Request {
		return llmPost("/v1/messages", `{"model":"small","max_tokens":500,`+fields+`}`, "x-api-key:k")
	}
	advised := call(`"tools":[{"type":"advisor_20260301","model":"large"}]`)
	r.exchange(advised, `{"usage":{"input_tokens":100,"output_tokens":10,
		"iterations":[{"type":"advisor_message","model":"large","input_tokens":200,"output_tokens":2600}]}}`)
	r.exchange(call(`"models":["tiny"]`), `{"model":"tiny",`+statedUsage)
	want := map[string]int64{"each/day small": 110, "each/day large": 2800, "each/day tiny": 110, "large/day": 2600}
	got := r.usedByLimit(Subject{Account: "a"})
	if !maps.Equal(got, want) {
		t.Errorf("used %v, want %v", got, want)
	}

	equal(t, r.expect(advised, 429).Rule, "large")
	equal(t, r.expect(call(`"models":["Large-2"]`), 429).Rule, "large")
	equal(t, r.expect(call(`"fallbacks":["huge"]`), 429).Rule, "barred")
	r.expect(call(`"models":["SMALL"]`), 200)
}

func TestASecondModelLoosensNothing(t *testing.T) {
	r := newRig(t, `
anonymous: p
plans: {p: {limits: 1/day}}
rules: {name: free, match: {body: {model: "small*"}}, skip_plan: true}`)
	r.expect(post("/", `{"model":"small","models":["small-2"]}`), 200, 200)
	r.expect(post("/", `{"model":"small","models":["large"]}`), 200, 429)
}

func TestAPlansFactorMultipliesOnlyACost(t *testing.T) {
	r := newRig(t, "anonymous: p\nplans: {p: {unlimited: true, price_factor: 1.205}}"+llmPrices+`rules:
  - {name: spend, limits: 9.00/day, charge: {llm: cost}}
  - {name: tokens, limits: 9000/day, charge: {llm: total_tokens}}`)
	r.exchange(llmPost("/v1/chat/completions", `{"model":"large"}`), `{`+statedUsage)
	used := r.usedByLimit(Subject{Address: "192.0.2.1"})
	equal(t, [2]int64{used["spend/day"], used["tokens/day"]}, [2]int64{362, 110})
}

func TestWorkThatCannotBeMeteredIsRefusedUnlessListed(t *testing.T) {
	socket := request("GET /v1/responses", "upgrade:WebSocket")
	socket.Declared = ParseDeclaration("body settles follows")
	for work, call := range map[string]*Request{
		"websocket":   socket,
		"background":  llmPost("/v1/responses", `{"model":"large","background":true}`),
		"batches":     llmPost("/v1/messages/batches", `{"requests":[]}`),
		"fine_tuning": llmPost("/v1/fine_tuning/jobs", `{"model":"small"}`),
		"no_usage":    llmPost("/v1/audio/transcriptions", `{"model":"large","response_format":"srt"}`),
	} {
		const rule = "rules: {name: r, match: {method: POST, body: {model: 'large*'}}, limits: 0/day, charge: {llm: cost, unmetered: [%s]}}"
		refused := newRig(t, open+llmPrices+fmt.Sprintf(rule, "")).expect(call, 400)
		equal(t, strings.Contains(refused.Detail, work), true)
		listed := newRig(t, open+llmPrices+fmt.Sprintf(rule, work))
		equal(t, listed.expect(call, 200).Ticket, "")
		listed.expect(llmPost("/v1/chat/completions", `{"model":"large"}`, "upgrade:websocket"), 400)
		listed.expect(llmPost("/v1/chat/completions", `{"model":"large"}`, "upgrade:h2c"), 429)
	}
}

func TestACallThatRunsNoModelIsFreeHoweverLarge(t *testing.T) {
	r := newRig(t, open+llmPrices+`rules: {name: r, by: [caller, "body:model"], limits: 0/day, charge: {llm: cost}}`)
	upload := llmPost("/v1/files", "")
	upload.BodyIsCut = true
	poll := request("GET /v1/responses/resp_1")
	poll.Declared = ParseDeclaration("body settles follows")
	for _, call := range []*Request{upload, poll, llmPost("/v1/messages/count_tokens", `{"model":"other"}`)} {
		equal(t, r.expect(call, 200).Ticket, "")
	}
	for _, path := range []string{"/v1/files/../chat/completions", "/v1/chat/completions;/files", "/v1/chat/completions?/count_tokens"} {
		equal(t, r.Decide(t.Context(), llmPost(path, `{"model":"large"}`)).Allowed(), false)
	}
}

func TestAPlanWithNoLimitIsStillRefusedWhatItsInvoiceWouldLack(t *testing.T) {
	r := newRig(t, `
usage_history: 30d
never_limit: [{account: own}]
plans: {p: {unlimited: true, rules: {r: unlimited}}}
keys: {static: [{key: k, plan: p}, {key: own, account: own, plan: p}]}`+llmPrices+
		"rules: {name: r, limits: 9.00/day, charge: {llm: cost}}")
	for _, body := range []string{`{"model":"other"}`, `{"model":"large","background":true}`} {
		r.expect(llmPost("/v1/responses", body, "x-api-key:k"), 400)
		r.expect(llmPost("/v1/responses", body, "x-api-key:own"), 200)
	}
}

func TestACallThatHasNoQuoteIsNotFollowed(t *testing.T) {
	_, err := newRig(t, open).Follow(`{"v":2,"id":"1","held":[{"record":"a","reserve":9,"report":{"llm":"cost"}}]}`)
	equal(t, err, ErrBadTicket)
}
