package extproc

import (
	"context"
	"io"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	extprocv3 "github.com/envoyproxy/go-control-plane/envoy/service/ext_proc/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store/memstore"
)

// script stands for Envoy after the request's headers. It waits, sends its
// messages, and ends the stream with an error.
type script struct {
	grpc.ServerStream
	wait     time.Duration
	messages []*extprocv3.ProcessingRequest
	end      error
}

func (*script) Send(*extprocv3.ProcessingResponse) error { return nil }

func (s *script) Recv() (*extprocv3.ProcessingRequest, error) {
	time.Sleep(s.wait)
	s.wait = 0
	if len(s.messages) == 0 {
		return nil, s.end
	}
	next := s.messages[0]
	s.messages = s.messages[1:]
	return next, nil
}

func follow(t *testing.T, body string) *gate.Follower {
	policy, err := plans.Parse("policy.yaml", []byte(`
anonymous: free
plans: {free: {unlimited: true}}
rules: {name: tokens, limits: 100000/day, charge: {llm: total_tokens}}`))
	if err != nil {
		t.Fatal(err)
	}
	g := gate.New(policy, memstore.New(memstore.Options{}), gate.Options{})
	decision := g.Decide(t.Context(), &gate.Request{
		Method: "POST", Target: "/v1/chat/completions", Body: []byte(body), HasAllHeaders: true,
		Address: netip.MustParseAddr("192.0.2.1"), Declared: gate.ParseDeclaration("settles follows body"),
	})
	follower, err := g.Follow(decision.Ticket)
	if err != nil {
		t.Fatalf("%v: %s", err, decision.Detail)
	}
	t.Cleanup(func() { _ = follower.End(context.Background(), gate.NotSent) })
	return follower
}

func TestWhatAStreamThatEndsBeforeTheResponseMeans(t *testing.T) {
	const plain, edited = `{}`, `{"stream":true}`
	headers := &extprocv3.ProcessingRequest{
		Request: &extprocv3.ProcessingRequest_RequestHeaders{RequestHeaders: &extprocv3.HttpHeaders{}},
	}
	body := []*extprocv3.ProcessingRequest{{
		Request: &extprocv3.ProcessingRequest_RequestBody{RequestBody: &extprocv3.HttpBody{Body: []byte(edited)}},
	}}
	for name, c := range map[string]struct {
		body  string
		envoy *script
		want  gate.Ending
	}{
		"the client leaves while the API works": {plain, &script{wait: time.Minute, end: io.EOF}, gate.Aborted},
		"the client leaves before the edit":     {edited, &script{end: io.EOF}, gate.NotSent},
		"the client leaves after the edit":      {edited, &script{messages: body, end: io.EOF}, gate.Aborted},
		"the body is never read in time":        {edited, &script{wait: 2 * time.Second, end: io.EOF}, gate.Abandoned},
		"the edit comes too late":               {edited, &script{wait: 2 * time.Second, messages: body, end: io.EOF}, gate.Abandoned},
		"the body is too large":                 {edited, &script{end: status.Error(codes.ResourceExhausted, "")}, gate.Abandoned},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				got := newExchange(follow(t, c.body)).run(c.envoy, headers)
				if got != c.want {
					t.Errorf("ending %d, want %d", got, c.want)
				}
			})
		})
	}
}
