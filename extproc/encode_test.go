package extproc

import (
	"reflect"
	"strings"
	"testing"
	"time"

	extprocv3 "github.com/envoyproxy/go-control-plane/envoy/service/ext_proc/v3"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/plangate/plangate/door/inline"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/internal/wire"
)

func TestRepliesAreWhatGeneratedCodeReads(t *testing.T) {
	long := strings.Repeat("a", 20_000)
	answer := &inline.Answer{
		Status: 429, Body: long, RemoveFromRequest: []string{"range"},
		SetOnRequest: []gate.Header{{Name: "x-plan", Value: "\xff"}},
		Metadata:     []gate.Header{{Name: "plan", Value: "pro"}},
	}
	answer.Response[gate.Replace] = []gate.Header{{Name: "set", Value: "1"}}
	answer.Response[gate.Append] = []gate.Header{{Name: "vary", Value: "2"}}
	answer.Response[gate.IfAbsent] = []gate.Header{{Name: "own", Value: "3"}, {Name: "new", Value: "4"}}

	set := func(name, value string) string {
		return `set_headers {header {key: "` + name + `" raw_value: "` + value + `"} append_action: OVERWRITE_IF_EXISTS_OR_ADD}`
	}
	metadata := `dynamic_metadata {fields {key: "plangate" value {struct_value {fields {key: "plan" value {string_value: "pro"}}}}}}`
	admitted := `{response {header_mutation {remove_headers: ["range", "x-plangate-pending"] ` + set("x-plan", `\xff`) + `}
		body_mutation {body: "` + long + `"}}}` + metadata
	const headersMode = `mode_override {response_header_mode: SEND}`

	for name, c := range map[string]struct {
		got  wire.Message
		want string
	}{
		"a refusal": {refusal(answer), `immediate_response {status {code: TooManyRequests} headers {` + set("vary", "2") + `}
			body: "` + long + `" details: "plangate_answered"}` + metadata},
		"an admission on headers": {admissionOnHeaders(answer), "request_headers" + admitted + headersMode},
		"an admission on a body":  {admissionOnBody(answer), "request_body" + admitted},
		"a request for the body": {requestForBody(buffered),
			`request_headers {} mode_override {request_body_mode: BUFFERED response_header_mode: SEND response_trailer_mode: SEND}`},
		"a mode that reads the response": {addMode(nil, mode{responseBody: streamed}), `mode_override {response_body_mode: STREAMED}`},
		"a response's headers": {responseChanges(answer, &message{headers: []gate.Header{{Name: "own"}}}, true),
			`response_headers {response {header_mutation {` + set("set", "1") + set("new", "4") + `
				set_headers {header {key: "vary" raw_value: "2"} append {value: true}} remove_headers: "content-length"}}}` + headersMode},
		"a part that is hidden": {replacingResponseBody(nil), `response_body {response {body_mutation {body: ""}}}`},
		"trailers":              {passing(responseTrailersReply), `response_trailers {}`},
		"more time":             {moreTime(2500 * time.Millisecond), `override_message_timeout {seconds: 2 nanos: 500000000}`},
	} {
		got, want := new(extprocv3.ProcessingResponse), new(extprocv3.ProcessingResponse)
		err := prototext.Unmarshal([]byte(c.want), want)
		if err != nil {
			t.Fatal(name, err)
		}
		err = proto.Unmarshal(c.got, got)
		if err != nil || !proto.Equal(got, want) {
			t.Errorf("%s is %.500v, %v", name, got, err)
		}
	}
}

// decoded has generated code write a ProcessingRequest.
func decoded(t *testing.T, text string) message {
	t.Helper()
	request := new(extprocv3.ProcessingRequest)
	err := prototext.Unmarshal([]byte(text), request)
	if err != nil {
		t.Fatal(err)
	}
	encoded, err := proto.Marshal(request)
	if err != nil {
		t.Fatal(err)
	}
	m, err := decode(encoded)
	if err != nil {
		t.Fatal(err)
	}
	_, err = decode(encoded[:len(encoded)-1])
	if err == nil {
		t.Error("a message that is cut short is taken for whole")
	}
	return m
}

func TestMessagesAreWhatGeneratedCodeWrites(t *testing.T) {
	const headerMap = `{headers {key: "a" raw_value: "\xff"} headers {key: "a" raw_value: "2"}}`
	headers := []gate.Header{{Name: "a", Value: "\xff"}, {Name: "a", Value: "2"}}
	for text, want := range map[string]message{
		`request_headers {headers ` + headerMap + ` end_of_stream: true}`: {part: requestHeaders, headers: headers, isLast: true},
		`response_headers {headers ` + headerMap + `}`:                    {part: responseHeaders, headers: headers},
		`response_trailers {trailers ` + headerMap + `}`:                  {part: responseTrailers, headers: headers},
		`request_body {body: "text"}`:                                     {part: requestBody, body: []byte("text")},
		`response_body {end_of_stream: true}`:                             {part: responseBody, isLast: true},
	} {
		got := decoded(t, text)
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s reads as %+v", text, got)
		}
	}

	m := decoded(t, `request_headers {}
		attributes {key: "envoy.filters.http.ext_proc" value {fields {key: "response.code_details" value {string_value: "response_timeout"}}}}
		metadata_context {filter_metadata {key: "envoy.filters.http.ratelimit" value {fields {key: "follow" value {string_value: "ticket"}}}}}`)
	attributes := readRequest(t.Context(), &m).Attributes
	if m.details() != "response_timeout" || m.ticket() != "ticket" || len(attributes) != 1 || attributes[0].Value != "ticket" {
		t.Errorf("the details are %q, the ticket %q, and the attributes %v", m.details(), m.ticket(), attributes)
	}
}
