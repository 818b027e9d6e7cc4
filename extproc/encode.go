package extproc

import (
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	filterv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ext_proc/v3"
	extprocv3 "github.com/envoyproxy/go-control-plane/envoy/service/ext_proc/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/door/inline"
	"github.com/plangate/plangate/gate"
)

type bodyMode = filterv3.ProcessingMode_BodySendMode

// The ways in which Envoy shows a body.
const (
	streamed       = filterv3.ProcessingMode_STREAMED
	buffered       = filterv3.ProcessingMode_BUFFERED
	bufferedPartly = filterv3.ProcessingMode_BUFFERED_PARTIAL
)

// refusal has Envoy answer in the API's place.
func refusal(a *inline.Answer) *extprocv3.ProcessingResponse {
	response := &extprocv3.ImmediateResponse{
		Status:  &typev3.HttpStatus{Code: typev3.StatusCode(a.Status)},
		Headers: &extprocv3.HeaderMutation{SetHeaders: setting(a.Response[gate.Append]...)},
		Body:    []byte(a.Body),
		Details: "plangate_answered",
	}
	return &extprocv3.ProcessingResponse{
		Response:        &extprocv3.ProcessingResponse_ImmediateResponse{ImmediateResponse: response},
		DynamicMetadata: metadataOf(a),
	}
}

func admissionOnHeaders(a *inline.Answer) *extprocv3.ProcessingResponse {
	reply := requestHeadersReply(requestChanges(a), modeFor(a))
	reply.DynamicMetadata = metadataOf(a)
	return reply
}

func admissionOnBody(a *inline.Answer) *extprocv3.ProcessingResponse {
	reply := requestBodyReply(requestChanges(a))
	reply.DynamicMetadata = metadataOf(a)
	return reply
}

// requestForBody also asks for whatever following may need, as only a reply to
// headers can change the mode.
func requestForBody(mode bodyMode) *extprocv3.ProcessingResponse {
	return requestHeadersReply(nil, &filterv3.ProcessingMode{
		RequestBodyMode:     mode,
		ResponseHeaderMode:  filterv3.ProcessingMode_SEND,
		ResponseTrailerMode: filterv3.ProcessingMode_SEND,
	})
}

// modeFor asks Envoy for no more of an admitted request than its answer needs.
func modeFor(a *inline.Answer) *filterv3.ProcessingMode {
	mode := &filterv3.ProcessingMode{ResponseHeaderMode: filterv3.ProcessingMode_SKIP}
	if a.EditsResponse() {
		mode.ResponseHeaderMode = filterv3.ProcessingMode_SEND
	}
	if a.Exchange == nil {
		return mode
	}
	// Envoy closes the stream once it has no more to send. Waiting for trailers
	// keeps it open until the response ends, whether or not that has any.
	mode.ResponseTrailerMode = filterv3.ProcessingMode_SEND
	if a.Exchange.ReadsRequestBody() {
		mode.RequestBodyMode = streamed
	}
	if a.Exchange.ReadsResponseHeaders() {
		mode.ResponseHeaderMode = filterv3.ProcessingMode_SEND
	}
	if a.Exchange.ReadsResponseBody() {
		mode.ResponseBodyMode = streamed
	}
	return mode
}

// requestChanges let an admitted request pass the guard, as the API is to get it.
func requestChanges(a *inline.Answer) *extprocv3.CommonResponse {
	changes := &extprocv3.CommonResponse{HeaderMutation: &extprocv3.HeaderMutation{
		RemoveHeaders: append(a.RemoveFromRequest, door.PendingHeader),
		SetHeaders:    setting(a.SetOnRequest...),
	}}
	if a.Body != "" {
		changes.BodyMutation = replacing([]byte(a.Body))
	}
	return changes
}

// responseMutation joins an answer's headers to the API's own.
func responseMutation(a *inline.Answer, own *corev3.HeaderMap) *extprocv3.HeaderMutation {
	options := setting(a.Response[gate.Replace]...)
	for _, h := range a.Response[gate.IfAbsent] {
		if !hasHeader(own, h.Name) {
			options = append(options, setting(h)...)
		}
	}
	for _, h := range a.Response[gate.Append] {
		option := &corev3.HeaderValueOption{Header: headerValue(h)}
		option.Append = wrapperspb.Bool(true) //nolint:staticcheck // ext_proc does not read append_action.
		options = append(options, option)
	}
	return &extprocv3.HeaderMutation{SetHeaders: options}
}

func setting(headers ...gate.Header) []*corev3.HeaderValueOption {
	options := make([]*corev3.HeaderValueOption, len(headers))
	for i, h := range headers {
		options[i] = &corev3.HeaderValueOption{Header: headerValue(h), AppendAction: corev3.HeaderValueOption_OVERWRITE_IF_EXISTS_OR_ADD}
	}
	return options
}

func headerValue(h gate.Header) *corev3.HeaderValue {
	return &corev3.HeaderValue{Key: h.Name, RawValue: []byte(h.Value)}
}

func replacing(body []byte) *extprocv3.BodyMutation {
	return &extprocv3.BodyMutation{Mutation: &extprocv3.BodyMutation_Body{Body: body}}
}

// metadataOf returns nil for an answer that has none.
func metadataOf(a *inline.Answer) *structpb.Struct {
	if len(a.Metadata) == 0 {
		return nil
	}
	entries := &structpb.Struct{Fields: make(map[string]*structpb.Value, len(a.Metadata))}
	for _, entry := range a.Metadata {
		entries.Fields[entry.Name] = structpb.NewStringValue(entry.Value)
	}
	return &structpb.Struct{Fields: map[string]*structpb.Value{door.Namespace: structpb.NewStructValue(entries)}}
}

func requestHeadersReply(changes *extprocv3.CommonResponse, mode *filterv3.ProcessingMode) *extprocv3.ProcessingResponse {
	reply := &extprocv3.ProcessingResponse_RequestHeaders{RequestHeaders: &extprocv3.HeadersResponse{Response: changes}}
	return &extprocv3.ProcessingResponse{Response: reply, ModeOverride: mode}
}

func requestBodyReply(changes *extprocv3.CommonResponse) *extprocv3.ProcessingResponse {
	reply := &extprocv3.ProcessingResponse_RequestBody{RequestBody: &extprocv3.BodyResponse{Response: changes}}
	return &extprocv3.ProcessingResponse{Response: reply}
}

func responseHeadersReply(mutation *extprocv3.HeaderMutation, mode *filterv3.ProcessingMode) *extprocv3.ProcessingResponse {
	changes := &extprocv3.CommonResponse{HeaderMutation: mutation}
	reply := &extprocv3.ProcessingResponse_ResponseHeaders{ResponseHeaders: &extprocv3.HeadersResponse{Response: changes}}
	return &extprocv3.ProcessingResponse{Response: reply, ModeOverride: mode}
}

func responseBodyReply(changes *extprocv3.CommonResponse) *extprocv3.ProcessingResponse {
	reply := &extprocv3.ProcessingResponse_ResponseBody{ResponseBody: &extprocv3.BodyResponse{Response: changes}}
	return &extprocv3.ProcessingResponse{Response: reply}
}

func responseTrailersReply() *extprocv3.ProcessingResponse {
	reply := &extprocv3.ProcessingResponse_ResponseTrailers{ResponseTrailers: &extprocv3.TrailersResponse{}}
	return &extprocv3.ProcessingResponse{Response: reply}
}

// moreTime replaces the time for which Envoy waits for the next reply.
func moreTime(timeout time.Duration) *extprocv3.ProcessingResponse {
	return &extprocv3.ProcessingResponse{OverrideMessageTimeout: durationpb.New(timeout)}
}
