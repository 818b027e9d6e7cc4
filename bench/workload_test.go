package bench

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/plangate/plangate/internal/testing/load"
	"github.com/plangate/plangate/internal/testing/testenv"
)

const (
	baseCallers = 10_000
	// threeWindows are too large to refuse anything.
	threeWindows = "[1000000/s, 60000000/min, 1000000000/day]"
	supplies     = "path method host settles appends_peer header.x-api-key trusts.0_hops"
	path         = "/v1/r7/items/42?fields=name"
)

func key(caller int) string { return "sk_live_0123456789abcdef_" + strconv.Itoa(caller) }

func anyone(callers int) int { return rand.IntN(callers) }

// policy lists the base callers' keys. Callers without one get the same limits.
func policy(limits, more string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "anonymous: pro\nplans: {pro: {limits: %s}}\n%s\nkeys:\n  static:\n", limits, more)
	for i := range baseCallers {
		fmt.Fprintf(&text, "    - {key: %s, plan: pro}\n", key(i))
	}
	return text.String()
}

// service is a replica with a store of its own.
type service struct {
	*testenv.Plangate
	redis      *testenv.Redis
	postgres   *testenv.Postgres
	policyFile string
}

func onMemory(b *testing.B, policy string, args ...string) service {
	file := testenv.WriteFile(b, "policy.yaml", policy)
	return service{Plangate: testenv.StartPlangate(b, append(args, "--policy", file)...), policyFile: file}
}

func onRedis(b *testing.B, policy string, args ...string) service {
	redis := testenv.StartRedis(b)
	s := onMemory(b, policy, append(args, "--store", redis.URL())...)
	s.redis = redis
	return s
}

// withBooks is on Redis, and has its books on a PostgreSQL of its own.
func withBooks(b *testing.B, policy string, args ...string) service {
	postgres := testenv.StartPostgres(b)
	s := onRedis(b, policy, append(args, "--books", postgres.URL)...)
	s.postgres = postgres
	return s
}

func (s service) subject(name string, plan load.Plan) subject {
	row := subject{name: name, plan: plan, service: s.PID()}
	if s.redis != nil {
		row.redis = s.redis.PID()
	}
	return row
}

// rateLimit calls as the generated config does, with keys drawn by caller.
func (s service) rateLimit(name string, caller func(call int) string) subject {
	return s.subject(name, load.RateLimit(s.GRPC, func(b []byte, i int) []byte {
		return load.Descriptors(b, "plangate", entries("192.0.2.1", caller(i)))
	}))
}

func entries(address, key string) []string {
	return []string{
		"plangate_supplies", supplies, "remote_address", address, "path", path, "method", "GET", "host", "api.example.com",
		"forwarded_for", address, "header.x-api-key", key, "header.user-agent", "curl/8.5.0",
	}
}

func baseCaller(int) string { return key(anyone(baseCallers)) }

// extAuthz calls as the generated config does for a request from curl.
func (s service) extAuthz(b *testing.B, name string) subject { return s.extAuthzWithBody(b, name, nil) }

func (s service) extAuthzWithBody(b *testing.B, name string, body []byte) subject {
	// Each caller's message is made beforehand, so large bodies get fewer callers.
	const maxBytes = 50 << 20
	messages := make([][]byte, min(baseCallers, maxBytes/max(len(body), 1)))
	for i := range messages {
		var err error
		messages[i], err = proto.Marshal(checkRequest(key(i), body))
		if err != nil {
			b.Fatal(err)
		}
	}
	plan := load.ExtAuthz(s.GRPC, func(b []byte, _ int) []byte { return append(b, messages[anyone(len(messages))]...) })
	plan.Header = func(int) (string, string) { return "x-plangate-address", "192.0.2.1" }
	if body == nil {
		return s.subject(name, plan)
	}

	// The load driver sends only messages that fit one frame.
	connection, err := grpc.NewClient(s.GRPC, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { connection.Close() })
	row := s.subject(name, plan)
	row.call = func(int) (bool, error) {
		request := new(emptypb.Empty)
		request.ProtoReflect().SetUnknown(messages[anyone(len(messages))])
		reply := new(authv3.CheckResponse)
		err := connection.Invoke(b.Context(), plan.Path, request, reply)
		return reply.GetOkResponse() != nil, err
	}
	return row
}

func checkRequest(key string, body []byte) *authv3.CheckRequest {
	socket := &corev3.SocketAddress{Address: "192.0.2.1", PortSpecifier: &corev3.SocketAddress_PortValue{PortValue: 40000}}
	peer := &authv3.AttributeContext_Peer{Address: &corev3.Address{Address: &corev3.Address_SocketAddress{SocketAddress: socket}}}
	headers := new(corev3.HeaderMap)
	for _, h := range [][2]string{
		{":authority", "api.example.com"}, {":path", path}, {":method", "GET"}, {":scheme", "http"}, {"user-agent", "curl/8.5.0"},
		{"accept", "*/*"}, {"x-api-key", key}, {"x-forwarded-for", "192.0.2.1"}, {"x-forwarded-proto", "http"},
		{"x-envoy-external-address", "192.0.2.1"}, {"x-request-id", "3f2a8c1e-7b4d-4e9a-a1c5-9d0e6f7b8a2c"},
	} {
		headers.Headers = append(headers.Headers, &corev3.HeaderValue{Key: h[0], RawValue: []byte(h[1])})
	}
	request := &authv3.AttributeContext_HttpRequest{
		Id:        "11420318563429874512",
		Method:    "GET",
		Path:      path,
		Host:      "api.example.com",
		Scheme:    "http",
		Protocol:  "HTTP/1.1",
		HeaderMap: headers,
		RawBody:   body,
	}
	return &authv3.CheckRequest{Attributes: &authv3.AttributeContext{
		Source:            peer,
		Destination:       peer,
		ContextExtensions: map[string]string{"plangate_supplies": supplies},
		Request:           &authv3.AttributeContext_Request{Time: timestamppb.Now(), Http: request},
	}}
}

// threeDescriptors calls a service that has descriptors/bench.yaml.
func threeDescriptors(address string) load.Plan {
	return load.RateLimit(address, func(b []byte, i int) []byte {
		caller := baseCaller(i)
		return load.Descriptors(b, "bench", []string{"second", caller}, []string{"minute", caller}, []string{"day", caller})
	})
}
