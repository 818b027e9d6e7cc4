package extauthz

import (
	"net/netip"
	"reflect"
	"strings"
	"testing"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/plans"
)

func fromJSON[M proto.Message](t testing.TB, message M, text string) M {
	t.Helper()
	if err := protojson.Unmarshal([]byte(text), message); err != nil {
		t.Fatal(err)
	}
	return message
}

func sampleCheck(t testing.TB) []byte {
	message, err := proto.MarshalOptions{Deterministic: true}.Marshal(fromJSON(t, new(authv3.CheckRequest), `{"attributes": {
		"source": {"address": {"socketAddress": {"address": "::ffff:192.0.2.1", "portValue": 9}}},
		"destination": {"address": {"socketAddress": {"address": "192.0.2.2"}}},
		"contextExtensions": {"plangate_supplies": "settles", "other": "x"},
		"metadataContext": {"filterMetadata": {"envoy.filters.http.jwt_authn": {"claims": {"org": "acme", "n": 1}}, "shop": {"tenant": "t"}}},
		"request": {"time": "2028-01-01T00:00:00Z", "http": {"id": "7", "method": "GET", "host": "h", "path": "/p?q", "size": -1,
			"headers": {":path": "/p?q", "A": "1"}, "headerMap": {"headers": [{"key": "b", "rawValue": "/w=="}]}}}}}`))
	if err != nil {
		t.Fatal(err)
	}
	return message
}

func TestDecodeAgreesWithTheGeneratedTypes(t *testing.T) {
	want := &gate.Request{
		Method: "GET", Host: "h", Target: "/p?q", Peer: netip.MustParseAddr("192.0.2.1"), Declared: "settles", HasAllHeaders: true,
		Headers:    []gate.Header{{Name: "a", Value: "1"}, {Name: "b", Value: "\xff"}},
		Attributes: []gate.Attribute{{Fact: "claim.org", Value: "acme"}, {Fact: "metadata.shop:tenant", Value: "t"}},
	}
	if got, ok := new(decoder).decode(sampleCheck(t)); !ok || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
	if _, ok := new(decoder).decode(sampleCheck(t)[:40]); ok {
		t.Error("a message cut short was accepted")
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(sampleCheck(f))
	f.Fuzz(func(t *testing.T, message []byte) {
		var check authv3.CheckRequest
		if got, ok := new(decoder).decode(message); ok && proto.Unmarshal(message, &check) == nil && !strings.Contains(string(message), got.Target) {
			t.Errorf("the path %q is not from the message", got.Target)
		}
	})
}

func TestEncodeAgreesWithTheGeneratedTypes(t *testing.T) {
	request := &gate.Request{Target: "/?key=1", Headers: []gate.Header{{Name: "x-plangate-plan"}, {Name: "x-plangate-account"}, {Name: "x-api-key"}}}
	id := &plans.Identity{KeyHeaders: []string{"x-api-key"}, KeyQuery: "key", StripKey: true}
	headers, long := []gate.Header{{Name: "h", Value: "v"}}, strings.Repeat("b", 20_000)
	const header = `[{"header": {"key": "h", "value": "v"}, "appendAction": "OVERWRITE_IF_EXISTS_OR_ADD"}]`
	for want, d := range map[string]*gate.Decision{
		`{"status": {}, "dynamicMetadata": {"plan": "p", "ticket": "t"}, "okResponse": {
			"headers": [{"header": {"key": "x-plangate-plan", "value": "p"}, "appendAction": "OVERWRITE_IF_EXISTS_OR_ADD"}],
			"headersToRemove": ["x-plangate-account", "x-api-key"], "queryParametersToRemove": ["key"],
			"responseHeadersToAdd": ` + header + `}}`: {Reason: gate.Admitted, Caller: gate.Caller{Plan: "p"}, Ticket: "t", Headers: headers},
		`{"status": {"code": 7}, "dynamicMetadata": {"status": "503"},
			"deniedResponse": {"status": {"code": 503}, "headers": ` + header + `, "body": "` + long + `"}}`: {Reason: gate.Unavailable, Status: 503, Body: long, Headers: headers},
	} {
		var got authv3.CheckResponse
		if err := proto.Unmarshal(encode(request, d, id), &got); err != nil || !proto.Equal(&got, fromJSON(t, new(authv3.CheckResponse), want)) {
			t.Errorf("%v: %.600v", err, &got)
		}
	}
}
