package gate

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/memstore"
)

const (
	chatWords  = "data: {\"choices\":[{\"delta\":{\"content\":\" word\"}}]}\n\n"
	chatFinish = "data: {\"choices\":[{\"finish_reason\":\"stop\"}]}\n\n"
	chatUsage  = "data: {\"choices\":[],\"usage\":{\"prompt_tokens\":900,\"completion_tokens\":40}}\n\n"
	chatDone   = "data: [DONE]\n\n"
)

// llmRequest has an estimated input of 2 tokens, so its default reserve is 3 + 500.
func llmRequest(fields string) *Request {
	r := request("POST /v1/chat/completions")
	r.Declared = ParseDeclaration("body settles follows")
	r.Body = []byte(`{"model":"m","prompt":"a","max_tokens":500` + fields + `}`)
	return r
}

func newLLMRig(t *testing.T, charge string) *rig {
	policy := parse(t, open+"rules: {name: r, limits: 100000/day, charge: "+charge+"}")
	return &rig{t: t, Gate: New(policy, memstore.New(memstore.Options{}), Options{})}
}

func (r *rig) follow(request *Request) *Follower {
	r.t.Helper()
	follower, err := r.Follow(r.expect(request, 200).Ticket)
	if err != nil {
		r.t.Fatal(err)
	}
	return follower
}

func TestWhatEachEndingOfAnLLMCallCosts(t *testing.T) {
	const (
		total  = "{llm: total_tokens}"
		events = "text/event-stream"
		object = "application/json"
	)
	tenWords := strings.Repeat(chatWords, 10)
	for name, c := range map[string]struct {
		charge, fields    string
		status            int
		contentType, body string
		ending            Ending
		want              int64
		basis             Basis
	}{
		"usage":                    {total, "", 200, events, tenWords + chatFinish + chatUsage, Aborted, 940, AmountReported},
		"input alone":              {"{llm: input_tokens}", "", 200, events, chatUsage, Completed, 900, AmountReported},
		"usage below a reserve":    {"{llm: output_tokens, reserve: 77}", "", 200, events, chatUsage, Completed, 40, AmountReported},
		"stopped":                  {total, "", 200, events, tenWords, Aborted, 12, AmountCutShort},
		"stopped, with a floor":    {"{llm: total_tokens, reserve: 77}", "", 200, events, tenWords, Aborted, 77, AmountCutShort},
		"abandoned":                {total, "", 200, events, tenWords, Abandoned, 12, AmountCutShort},
		"left at the finish":       {total, "", 200, events, tenWords + chatFinish, Aborted, 503, AmountCutShort},
		"no usage":                 {total, "", 200, events, tenWords + chatFinish + chatDone, Aborted, 12, AmountMissing},
		"an error in a stream":     {total, "", 200, events, "data: {\"error\":{}}\n\n", Completed, 0, ""},
		"left in mid-object":       {total, "", 200, object, `{"choices":[{"text":"a"}],"us`, Aborted, 3, AmountCutShort},
		"left before the object":   {total, "", 200, object, " \n", Aborted, 2, AmountCutShort},
		"left an unknown stream":   {total, "", 200, events, "data: word\n\n", Aborted, 5, AmountCutShort},
		"an unknown shape":         {total, "", 200, object, `{"answer":"a"}`, Completed, 5, AmountMissing},
		"plain text":               {total, "", 200, "text/plain", `{"usage":{"total_tokens":1}}`, Completed, 9, AmountMissing},
		"a long, unknown answer":   {total, "", 200, "text/plain", strings.Repeat("a", 9000), Completed, 502, AmountMissing},
		"an empty stream":          {total, "", 200, events, "", Completed, 0, ""},
		"an error after some text": {total, "", 200, events, tenWords + "data: {\"error\":{}}\n\n", Completed, 12, AmountCutShort},
		"cut, and not charged":     {"{llm: total_tokens, status: 2xx}", "", 500, object, `{"err`, Aborted, 0, ""},
		"an error":                 {total, "", 429, object, `{"error":{}}`, Completed, 0, ""},
		"another protocol":         {total, "", 101, "", "", Completed, 503, AmountMissing},
		"a redirect":               {total, "", 307, "", "", Completed, 0, ""},
		"no response":              {total, "", 0, "", "", Aborted, 2, AmountCutShort},
		"not sent":                 {total, "", 0, "", "", NotSent, 0, ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := newLLMRig(t, c.charge)
			var basis Basis
			r.options.Settled = func(_ string, b Basis) { basis = b }
			follower := r.follow(llmRequest(c.fields))
			if c.status != 0 {
				follower.ReadHeaders(c.status, func(name string) string { return map[string]string{"content-type": c.contentType}[name] })
				follower.ReadBody([]byte(c.body), c.ending == Completed)
			}
			equal(t, follower.End(t.Context(), c.ending), nil)
			equal(t, r.usedByRule(), c.want)
			equal(t, basis, c.basis)
		})
	}
}

func (r *rig) usedByRule() int64 {
	r.t.Helper()
	usage, err := r.Usage(r.t.Context(), Subject{Address: "192.0.2.1"})
	if err != nil {
		r.t.Fatal(err)
	}
	return usage.Limits[0].Used
}

func TestOnlyAReserveThatNobodyFollowsIsRefunded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newLLMRig(t, "{llm: total_tokens}")
		r.expect(llmRequest(""), 200)
		follower := r.follow(llmRequest(""))
		equal(t, r.usedByRule(), 2*503)
		time.Sleep(2 * store.SettleWithin)
		equal(t, r.usedByRule(), 503)
		equal(t, follower.End(t.Context(), Aborted), nil)
		equal(t, r.usedByRule(), 2)
	})
}

func TestARequestThatOvertakesASettlementGetsTheSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, open+"rules: {name: r, concurrent: 1, limits: 10/day}")
		defer r.Close()
		call := llmRequest("")
		first := r.follow(call)
		r.expect(call, 429)
		time.AfterFunc(slotGrace/2, func() { equal(t, first.End(t.Context(), Completed), nil) })
		second := r.follow(call)
		equal(t, second.End(t.Context(), Completed), nil)
		equal(t, r.usedByRule(), 2)
	})
}

func TestUsageIsAskedForUnlessThePolicySaysNo(t *testing.T) {
	for charge, want := range map[string]bool{"{llm: total_tokens}": true, "{llm: total_tokens, ask_usage: false}": false} {
		follower := newLLMRig(t, charge).follow(llmRequest(`,"stream":true`))
		equal(t, follower.Needs().EditRequest, want)
		equal(t, follower.End(t.Context(), NotSent), nil)
	}
}

func TestMiddlewareReadsOnlyTheBodiesThatItNeeds(t *testing.T) {
	r := newRig(t, open+"max_body: 2000\nrules: {name: r, match: {path: /model, body: {model: large}}, limits: 1/h}")
	post := func(path, body string) (status int, seen string) {
		// A reader of no known length, as for a chunked request.
		request := httptest.NewRequest(http.MethodPost, path, io.MultiReader(strings.NewReader(body)))
		recorder := httptest.NewRecorder()
		r.Middleware(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			read, _ := io.ReadAll(r.Body)
			seen = string(read)
		})).ServeHTTP(recorder, request)
		return recorder.Code, seen
	}
	const large = `{"model":"large"}`
	tooLong := large + strings.Repeat(" ", 2000)
	for _, c := range []struct {
		path, body string
		status     int
	}{
		{"/model", large, 200},
		{"/model", large, 429},
		{"/model", tooLong[:2000], 429},
		{"/model", tooLong[:2001], 413},
		{"/model", "text", 400},
		{"/other", tooLong, 200},
	} {
		status, seen := post(c.path, c.body)
		equal(t, status, c.status)
		equal(t, seen == c.body, c.status == 200)
	}
}
