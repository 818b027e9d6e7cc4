package extproc

import (
	"context"
	"io"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	extprocv3 "github.com/envoyproxy/go-control-plane/envoy/service/ext_proc/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/door/inline"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store/memstore"
)

// script stands for Envoy. It sends the request's headers, waits, sends its
// messages, and ends the stream with an error.
type script struct {
	grpc.ServerStream
	first    *extprocv3.ProcessingRequest
	wait     time.Duration
	messages []*extprocv3.ProcessingRequest
	end      error
}

func (*script) Context() context.Context { return context.Background() }

func (*script) SendMsg(any) error { return nil }

func (s *script) RecvMsg(into any) error {
	next, err := s.next()
	if err != nil {
		return err
	}
	encoded, err := proto.Marshal(next)
	if err != nil {
		return err
	}
	return proto.Unmarshal(encoded, into.(proto.Message))
}

func (s *script) next() (*extprocv3.ProcessingRequest, error) {
	if s.first != nil {
		first := s.first
		s.first = nil
		return first, nil
	}
	time.Sleep(s.wait)
	s.wait = 0
	if len(s.messages) == 0 {
		return nil, s.end
	}
	next := s.messages[0]
	s.messages = s.messages[1:]
	return next, nil
}

// admit decides a call as the ext_authz door does. Its reserve is above 500, and its input is far less.
func admit(t *testing.T, g *gate.Gate, body string, peek bool) *gate.Decision {
	decision := g.Decide(t.Context(), &gate.Request{
		Method: "POST", Target: "/v1/chat/completions", Body: []byte(body), HasAllHeaders: true, Peek: peek,
		Address: netip.MustParseAddr("192.0.2.1"), Declared: gate.ParseDeclaration("settles follows body"),
	})
	if !decision.Allowed() {
		t.Fatal(decision.Detail)
	}
	return decision
}

func headersWithTicket(ticket string, isGuarded bool) *extprocv3.ProcessingRequest {
	headers := new(corev3.HeaderMap)
	if isGuarded {
		headers.Headers = append(headers.Headers, &corev3.HeaderValue{Key: door.PendingHeader})
	}
	entries := &structpb.Struct{Fields: map[string]*structpb.Value{door.MetadataFollow: structpb.NewStringValue(ticket)}}
	return &extprocv3.ProcessingRequest{
		Request:         &extprocv3.ProcessingRequest_RequestHeaders{RequestHeaders: &extprocv3.HttpHeaders{Headers: headers}},
		MetadataContext: &corev3.Metadata{FilterMetadata: map[string]*structpb.Struct{door.ExtAuthzNamespace: entries}},
	}
}

func TestWhatAStreamThatEndsBeforeTheResponseCosts(t *testing.T) {
	const plain, edited = `{"prompt":"a","max_tokens":500}`, `{"prompt":"a","max_tokens":500,"stream":true}`
	body := []*extprocv3.ProcessingRequest{{
		Request: &extprocv3.ProcessingRequest_RequestBody{RequestBody: &extprocv3.HttpBody{Body: []byte(edited)}},
	}}
	tooLarge := status.Error(codes.ResourceExhausted, "")
	for name, c := range map[string]struct {
		body      string
		envoy     *script
		isGuarded bool
		want      string
	}{
		"the client leaves while the API works": {plain, &script{wait: time.Minute, end: io.EOF}, false, "the input"},
		"the client leaves before the edit":     {edited, &script{end: io.EOF}, false, "nothing"},
		"the client leaves after the edit":      {edited, &script{messages: body, end: io.EOF}, false, "the input"},
		"the body is never read in time":        {edited, &script{wait: 2 * time.Second, end: io.EOF}, false, "the input"},
		"the edit comes too late":               {edited, &script{wait: 2 * time.Second, messages: body, end: io.EOF}, false, "the input"},
		"the body is too large":                 {edited, &script{end: tooLarge}, false, "the input"},
		"the guard stops a late body":           {edited, &script{wait: 2 * time.Second, end: io.EOF}, true, "nothing"},
		"the guard stops a large body":          {edited, &script{end: tooLarge}, true, "nothing"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g := newGate(t)
				service := &Service{door: inline.New(g, inline.Options{Log: zap.NewNop()})}
				before := admit(t, g, c.body, true).Tightest.Remaining()
				c.envoy.first = headersWithTicket(admit(t, g, c.body, false).Ticket, c.isGuarded)
				err := (&stream{service: service, envoy: c.envoy}).serve()
				if err != nil {
					t.Fatal(err)
				}
				service.Stop(t.Context())
				cost := before - admit(t, g, c.body, true).Tightest.Remaining()
				if nameOf(cost) != c.want {
					t.Errorf("it cost %d, want %s", cost, c.want)
				}
			})
		})
	}
}

func nameOf(cost int64) string {
	switch {
	case cost == 0:
		return "nothing"
	case cost < 500:
		return "the input"
	}
	return "the reserve"
}

func newGate(t *testing.T) *gate.Gate {
	policy, err := plans.Parse("policy.yaml", []byte(`
anonymous: free
plans: {free: {unlimited: true}}
rules: {name: tokens, limits: 100000/day, charge: {llm: total_tokens}}`))
	if err != nil {
		t.Fatal(err)
	}
	return gate.New(policy, memstore.New(memstore.Options{}), gate.Options{})
}
