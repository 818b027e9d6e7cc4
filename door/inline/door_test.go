package inline

import (
	"context"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store/memstore"
)

const policy = `
anonymous: free
max_body: 100
plans: {free: {limits: 100/h}}
rules:
  - {name: models, match: {path: /models}, by: "body:model", limits: 10/h}
  - {name: slot, match: {path: /slot}, concurrent: 1, limits: 1000/h, charge: {response_header: x-tokens, reserve: 100}}
`

func newDoor(t *testing.T, options gate.Options) *Door {
	parsed, err := plans.Parse("policy.yaml", []byte(policy))
	if err != nil {
		t.Fatal(err)
	}
	g := gate.New(parsed, memstore.New(memstore.Options{}), options)
	t.Cleanup(func() { _ = g.Close() })
	return New(g, Options{MaxInFlight: 1, OnShed: func() {}, Log: zap.NewNop()})
}

// request takes headers as names and values in turn.
func request(method, target string, headers ...string) *Request {
	r := new(Request)
	r.Address = gate.ParseAddress("192.0.2.1")
	for header := range slices.Chunk(append(headers, ":method", method, ":path", target), 2) {
		r.AddHeader(header[0], header[1])
	}
	return r
}

func ask(d *Door, r *Request) *Answer {
	answer := new(Answer)
	d.Decide(context.Background(), r, answer)
	return answer
}

func expect(t *testing.T, answer *Answer, verdict Verdict, status int) {
	t.Helper()
	if answer.Verdict != verdict || answer.Status != status {
		t.Fatalf("verdict %d with status %d, want %d with %d\n%s", answer.Verdict, answer.Status, verdict, status, answer.Body)
	}
}

func awaitSettled(t *testing.T, d *Door) {
	for deadline := time.Now().Add(time.Minute); d.Following() > 0; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("a request is never settled")
		}
	}
}

func TestAPanicAnswers503AndTheNextRequestIsDecided(t *testing.T) {
	d := newDoor(t, gate.Options{Bucket: func(_ context.Context, r *gate.Request, _ gate.Caller, _ string) string {
		if r.Target == "/panic" {
			panic("a bug")
		}
		return ""
	}})
	expect(t, ask(d, request("GET", "/panic")), Refuse, http.StatusServiceUnavailable)
	expect(t, ask(d, request("GET", "/")), Admit, 0)
}

func TestAPanicInAResponseLetsItPassAndFreesTheSlot(t *testing.T) {
	d := newDoor(t, gate.Options{})
	exchange := ask(d, request("GET", "/slot")).Exchange
	expect(t, ask(d, request("GET", "/slot")), Refuse, http.StatusTooManyRequests)

	exchange.ResponseHeaders(ResponseHead{Header: func(string) string { panic("a bug") }})
	passed := exchange.ResponseBody([]byte("text"), true)
	exchange.End(gate.Aborted)
	if string(passed) != "text" {
		t.Errorf("the client got %q", passed)
	}
	awaitSettled(t, d)
	next := ask(d, request("GET", "/slot"))
	expect(t, next, Admit, 0)
	next.Exchange.End(gate.NotSent)
}

func TestAPanicInAnObserverLeavesNoSlotTaken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hasBug := true
		d := newDoor(t, gate.Options{Observe: func(context.Context, *gate.Request, *gate.Decision) {
			if hasBug {
				panic("a bug")
			}
		}})
		expect(t, ask(d, request("GET", "/slot")), Refuse, http.StatusServiceUnavailable)
		hasBug = false
		time.Sleep(time.Minute)
		next := ask(d, request("GET", "/slot"))
		expect(t, next, Admit, 0)
		next.Exchange.End(gate.NotSent)
		awaitSettled(t, d)
	})
}

func TestAPanicWhileSettlingEndsTheFollowing(t *testing.T) {
	d := newDoor(t, gate.Options{Settled: func(string, gate.Basis) { panic("a bug") }})
	ask(d, request("GET", "/slot")).Exchange.End(gate.Aborted)
	awaitSettled(t, d)
}

func TestRequestsPastTheMostInFlightAreTurnedAway(t *testing.T) {
	var d *Door
	var second *Answer
	d = newDoor(t, gate.Options{Observe: func(context.Context, *gate.Request, *gate.Decision) {
		second = ask(d, request("GET", "/"))
	}})
	expect(t, ask(d, request("GET", "/")), Admit, 0)
	expect(t, second, Refuse, http.StatusServiceUnavailable)
}

func TestAStoppedDoorAdmitsNothing(t *testing.T) {
	d := newDoor(t, gate.Options{})
	d.Stop(t.Context())
	expect(t, ask(d, request("GET", "/")), Refuse, http.StatusServiceUnavailable)
}

func TestABodyIsAwaitedOnlyIfARuleCanUseIt(t *testing.T) {
	for name, c := range map[string]struct {
		request *Request
		verdict Verdict
		status  int
	}{
		"a rule reads it":      {request("POST", "/models", "content-length", "100"), ReadBody, 0},
		"its length is open":   {request("POST", "/models"), ReadBody, 0},
		"no rule reads it":     {request("POST", "/upload", "content-length", "101"), Admit, 0},
		"it is too large":      {request("POST", "/models", "content-length", "101"), Refuse, 413},
		"a WebSocket has none": {request("GET", "/models", "upgrade", "websocket"), Admit, 0},
		"it poses as one":      {request("POST", "/models", "upgrade", "websocket"), ReadBody, 0},
	} {
		t.Run(name, func(t *testing.T) {
			c.request.BodyState = BodyNotRead
			expect(t, ask(newDoor(t, gate.Options{}), c.request), c.verdict, c.status)
		})
	}
}
