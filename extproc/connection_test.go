package extproc

import (
	"context"
	"net"
	"testing"
	"testing/synctest"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	extprocv3 "github.com/envoyproxy/go-control-plane/envoy/service/ext_proc/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"

	"github.com/plangate/plangate/door/inline"
)

// finishedAnswer is a stream up to its finishing event. A client that leaves there pays
// the reserve, and a call that is abandoned there pays only for what passed.
func finishedAnswer() []*extprocv3.ProcessingRequest {
	headers := &corev3.HeaderMap{Headers: []*corev3.HeaderValue{
		{Key: ":status", RawValue: []byte("200")}, {Key: "content-type", RawValue: []byte("text/event-stream")},
	}}
	event := []byte(`data: {"choices":[{"text":"b","finish_reason":"stop"}]}` + "\n\n")
	return []*extprocv3.ProcessingRequest{
		{Request: &extprocv3.ProcessingRequest_ResponseHeaders{ResponseHeaders: &extprocv3.HttpHeaders{Headers: headers}}},
		{Request: &extprocv3.ProcessingRequest_ResponseBody{ResponseBody: &extprocv3.HttpBody{Body: event}}},
	}
}

// openStream is Envoy's end of a stream.
type openStream struct {
	extprocv3.ExternalProcessor_ProcessClient
	socket net.Conn
	reset  context.CancelFunc
}

// exchange opens a stream, and sends each message once the one before has its reply.
func exchange(t *testing.T, listener *bufconn.Listener, messages []*extprocv3.ProcessingRequest) (s openStream) {
	var err error
	s.socket, err = listener.Dial()
	if err != nil {
		t.Fatal(err)
	}
	dial := func(context.Context, string) (net.Conn, error) { return s.socket, nil }
	client, err := grpc.NewClient("passthrough:test", grpc.WithContextDialer(dial), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Close() })
	var ctx context.Context
	ctx, s.reset = context.WithCancel(t.Context())
	s.ExternalProcessor_ProcessClient, err = extprocv3.NewExternalProcessorClient(client).Process(ctx)
	for _, message := range messages {
		if err == nil {
			err = s.Send(message)
		}
		if err == nil {
			_, err = s.Recv()
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestTheLossOfEnvoyIsNotAClientThatLeaves(t *testing.T) {
	const body = `{"prompt":"a","max_tokens":500}`
	for name, c := range map[string]struct {
		// before happens before the connection ends.
		before func(openStream, *grpc.Server)
		want   string
	}{
		"Envoy is killed":                     {func(openStream, *grpc.Server) {}, "the input"},
		"Envoy is killed after a GOAWAY":      {func(_ openStream, server *grpc.Server) { go server.GracefulStop() }, "the input"},
		"Envoy has reset the stream":          {func(s openStream, _ *grpc.Server) { s.reset() }, "the reserve"},
		"Envoy has closed the stream":         {func(s openStream, _ *grpc.Server) { _ = s.CloseSend() }, "the reserve"},
		"a reset ends a connection that aged": {resetAfterGoAway, "the reserve"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g, server, listener := newGate(t), grpc.NewServer(), bufconn.Listen(1<<20)
				service := Register(server, g, Options{Options: inline.Options{Log: zap.NewNop()}})
				go func() { _ = server.Serve(Listener(listener)) }()
				defer server.Stop()

				before := admit(t, g, body, true).Tightest.Remaining()
				first := headersWithTicket(admit(t, g, body, false).Ticket, true)
				s := exchange(t, listener, append([]*extprocv3.ProcessingRequest{first}, finishedAnswer()...))
				c.before(s, server)
				synctest.Wait()
				_ = s.socket.Close()
				synctest.Wait()
				service.Stop(t.Context())
				cost := before - admit(t, g, body, true).Tightest.Remaining()
				if nameOf(cost) != c.want {
					t.Errorf("it cost %d, want %s", cost, c.want)
				}
			})
		})
	}
}

func resetAfterGoAway(s openStream, server *grpc.Server) {
	go server.GracefulStop()
	synctest.Wait()
	s.reset()
}
