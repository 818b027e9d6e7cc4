package extauthz

import (
	"cmp"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/gate"
)

func fromJSON[M proto.Message](t testing.TB, message M, text string) M {
	t.Helper()
	err := protojson.Unmarshal([]byte(text), message)
	if err != nil {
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
		Method: "GET", Host: "h", Target: "/p?q", Peer: netip.MustParseAddr("192.0.2.1"), Declared: gate.ParseDeclaration("settles"), HasAllHeaders: true,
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

// FuzzDecode holds the decoder to the generated one, on all that the latter can read.
func FuzzDecode(f *testing.F) {
	f.Add(sampleCheck(f))
	unixPeer := `{"attributes": {"source": {"address": {"pipe": {"path": "@"}}}, "request": {"http": {"path": "/é", "rawBody": "/w=="}}}}`
	seed, _ := proto.Marshal(fromJSON(f, new(authv3.CheckRequest), unixPeer))
	f.Add(seed)
	f.Fuzz(func(t *testing.T, message []byte) {
		new(decoder).decode(message) // No input may make it panic.
		var check authv3.CheckRequest
		if (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(message, &check) != nil {
			return
		}
		// Envoy writes each field once, as the generated code does.
		message, _ = proto.Marshal(&check)
		got, ok := new(decoder).decode(message)
		if !ok {
			t.Fatalf("rejected %v", &check)
		}
		want := fromGenerated(check.GetAttributes())
		got.Attributes = nil
		sortHeaders(got)
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got  %+v\nwant %+v", got, want)
		}
	})
}

func fromGenerated(attributes *authv3.AttributeContext) *gate.Request {
	http, peer := attributes.GetRequest().GetHttp(), attributes.GetSource().GetAddress()
	r := &gate.Request{
		Method:        http.GetMethod(),
		Host:          http.GetHost(),
		Target:        http.GetPath(),
		Headers:       []gate.Header{},
		Peer:          gate.ParseAddress(peer.GetSocketAddress().GetAddress()),
		UnixPeer:      peer.GetPipe() != nil,
		Declared:      gate.ParseDeclaration(attributes.GetContextExtensions()[door.DeclarationKey]),
		HasAllHeaders: true,
	}
	if body := cmp.Or(string(http.GetRawBody()), http.GetBody()); body != "" {
		r.Body = []byte(body)
	}
	add := func(name, value string) {
		r.BodyIsCut = r.BodyIsCut || name == partialBodyHeader && value == "true"
		if !strings.HasPrefix(name, ":") {
			r.Headers = append(r.Headers, gate.Header{Name: strings.ToLower(name), Value: value})
		}
	}
	for name, value := range http.GetHeaders() {
		add(name, value)
	}
	for _, h := range http.GetHeaderMap().GetHeaders() {
		add(h.GetKey(), cmp.Or(string(h.GetRawValue()), h.GetValue()))
	}
	sortHeaders(r)
	return r
}

func sortHeaders(r *gate.Request) {
	slices.SortFunc(r.Headers, func(a, b gate.Header) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Value, b.Value)) })
}

func expectReply(t *testing.T, reply []byte, want string) {
	t.Helper()
	var got authv3.CheckResponse
	err := proto.Unmarshal(reply, &got)
	if err != nil || !proto.Equal(&got, fromJSON(t, new(authv3.CheckResponse), want)) {
		t.Errorf("%v: %.600v", err, &got)
	}
}

func headerJSON(name, value string) string {
	return `{"header": {"key": "` + name + `", "value": "` + value + `"}, "appendAction": "OVERWRITE_IF_EXISTS_OR_ADD"}`
}

func TestAnAdmissionAgreesWithTheGeneratedTypes(t *testing.T) {
	d := &gate.Decision{Reason: gate.Admitted, Caller: gate.Caller{Plan: "p"}, Ticket: "t", Headers: []gate.Header{{Name: "h", Value: "v"}}}
	rewrite := gate.Rewrite{RemoveHeaders: []string{"x-api-key"}, Target: "/?q=é\xff"}
	expectReply(t, encodeAdmission(d, rewrite), `{"status": {}, "dynamicMetadata": {"plan": "p", "ticket": "t"}, "okResponse": {
		"headers": [`+headerJSON("x-plangate-plan", "p")+`, `+headerJSON(":path", "/?q=é%FF")+`],
		"headersToRemove": ["x-api-key"],
		"responseHeadersToAdd": [`+headerJSON("h", "v")+`]}}`)
}

func TestARefusalAgreesWithTheGeneratedTypes(t *testing.T) {
	long := strings.Repeat("b", 20_000)
	d := &gate.Decision{Reason: gate.Unavailable, Status: 503, Body: long, Headers: []gate.Header{{Name: "h", Value: "v"}}}
	expectReply(t, encodeRefusal(d), `{"status": {"code": 7}, "dynamicMetadata": {"status": "503"},
		"deniedResponse": {"status": {"code": 503}, "headers": [`+headerJSON("h", "v")+`], "body": "`+long+`"}}`)
}
