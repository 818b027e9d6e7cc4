package e2e

import (
	"errors"
	"io"
	"net"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/plangate/plangate/internal/testing/testenv"
)

// serveGRPCAPI echoes each message of any method. It fails as the message asks:
// "fail early" before its headers, "fail late" in its trailers, and "invalid" as the caller's fault.
func serveGRPCAPI(_ any, stream grpc.ServerStream) error {
	for {
		message := new(wrapperspb.StringValue)
		err := stream.RecvMsg(message)
		if err != nil {
			return ignoreEOF(err)
		}
		switch message.Value {
		case "fail early":
			return status.Error(codes.Unavailable, "down")
		case "invalid":
			return status.Error(codes.InvalidArgument, "no such thing")
		}
		err = stream.SendMsg(message)
		if err != nil {
			return err
		}
		if message.Value == "fail late" {
			return status.Error(codes.Internal, "broken")
		}
	}
}

func ignoreEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// grpcCaller calls that API through Envoy.
type grpcCaller struct {
	t    *testing.T
	conn *grpc.ClientConn
}

func startGRPCAPI(t *testing.T, policy, door string) grpcCaller {
	listener, err := net.Listen("tcp", testenv.Loopback(testenv.FreePort()))
	noError(t, err)
	server := grpc.NewServer(grpc.UnknownServiceHandler(serveGRPCAPI))
	go func() { _ = server.Serve(listener) }() // It ends with Stop.
	t.Cleanup(server.Stop)

	front := startInFront(t, policy, "--door", door, "--upstream", "h2c://"+listener.Addr().String())
	conn, err := grpc.NewClient(front.address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	noError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return grpcCaller{t, conn}
}

func (c grpcCaller) call(key, method, text string) *status.Status {
	ctx := metadata.AppendToOutgoingContext(c.t.Context(), "x-api-key", key)
	return status.Convert(c.conn.Invoke(ctx, method, wrapperspb.String(text), new(wrapperspb.StringValue)))
}

// until repeats a call until it ends with a code. Envoy settles a call after it has answered.
func (c grpcCaller) until(method, text string, want codes.Code) {
	c.t.Helper()
	testenv.Eventually(c.t, text+" gets "+want.String(), func() bool { return c.call("k", method, text).Code() == want })
}

const grpcPolicy = `
rules:
  - {name: searches, match: {path: /shop.Shop/Search}, limits: 1/h}
  - {name: orders, match: {path: /shop.Shop/Order}, limits: 2/h, charge: {status: "!5xx"}}
  - {name: exports, match: {path: /shop.Shop/Export}, limits: 2/h, concurrent: 1, charge: {status: "!5xx"}}
`

func TestGRPCClients(t *testing.T) {
	forDoors(t, envoyDoors, func(t *testing.T, door string) {
		c := startGRPCAPI(t, keyed(roomyPlan)+grpcPolicy, door)

		equal(t, "the code without a key", c.call("", "/shop.Shop/Search", "hello").Code(), codes.Unauthenticated)
		equal(t, "the first code", c.call("k", "/shop.Shop/Search", "hello").Code(), codes.OK)
		refusal := c.call("k", "/shop.Shop/Search", "hello")
		equal(t, "the second code", refusal.Code(), codes.ResourceExhausted)
		message := refusal.Message()
		if !strings.Contains(message, "hour") || strings.ContainsAny(message, `{}"`) {
			t.Errorf("the message is not a sentence about the limit: %s", message)
		}

		// An order is settled by Envoy's last call, and an export by its follower.
		for _, method := range []string{"/shop.Shop/Order", "/shop.Shop/Export"} {
			for range 3 {
				c.until(method, "fail early", codes.Unavailable)
				c.until(method, "fail late", codes.Internal)
			}
			c.until(method, "invalid", codes.InvalidArgument)
			c.until(method, "hello", codes.OK)
			equal(t, "the code after two charged calls", c.call("k", method, "hello").Code(), codes.ResourceExhausted)
		}

		// Neither side of a stream waits for the other to end.
		ctx := metadata.AppendToOutgoingContext(t.Context(), "x-api-key", "k")
		stream, err := c.conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/shop.Shop/Chat")
		noError(t, err)
		for _, text := range []string{"one", "two"} {
			noError(t, stream.SendMsg(wrapperspb.String(text)))
			echoed := new(wrapperspb.StringValue)
			noError(t, stream.RecvMsg(echoed))
			equal(t, "the echo", echoed.Value, text)
		}
	})
}
