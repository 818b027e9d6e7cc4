package extproc

import (
	"bytes"
	"strconv"
	"strings"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	filterv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ext_proc/v3"
	extprocv3 "github.com/envoyproxy/go-control-plane/envoy/service/ext_proc/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/gate"
)

// longHold is half of the time that Envoy waits for an answer. It then closes the
// stream, just as it does when a client leaves, and sends the request on unseen.
const longHold = time.Second

// exchange shows a follower what Envoy sends of one request and its response.
type exchange struct {
	follower *gate.Follower
	needs    gate.Needs
	// status is the response's HTTP status, once that has come.
	status int
	// began is when the request came. sentAt is when it was let go on to the API, or zero.
	began, sentAt time.Time
	// seenAll says that Envoy has no more to show. The response may still be running.
	seenAll bool
	// ended says that the response has ended.
	ended bool
}

func newExchange(follower *gate.Follower) *exchange {
	return &exchange{follower: follower, needs: follower.Needs(), began: time.Now()}
}

// run answers each message until the request ends. Envoy waits for each answer,
// so none waits for the store.
func (e *exchange) run(stream extprocv3.ExternalProcessor_ProcessServer, request *extprocv3.ProcessingRequest) gate.Ending {
	for {
		err := stream.Send(e.answer(request))
		if e.ended {
			return gate.Completed
		}
		if err != nil {
			return e.endingAfter(err)
		}
		// Envoy keeps a request from the API until its body has been edited.
		awaitsEdit := e.needs.EditRequest && request.GetRequestHeaders() != nil
		if e.sentAt.IsZero() && !awaitsEdit {
			e.sentAt = time.Now()
		}
		request, err = stream.Recv()
		if err != nil {
			return e.endingAfter(err)
		}
	}
}

// endingAfter says what the end of the stream means. Envoy closes or cancels it
// alike when the response is over and when the client has left.
func (e *exchange) endingAfter(err error) gate.Ending {
	code := status.Code(err)
	switch {
	case e.seenAll:
		return gate.Completed
	case code == codes.ResourceExhausted || code == codes.Internal:
		// A message was too large or unreadable, and Envoy goes on without us.
		return gate.Abandoned
	case e.status == 0 && e.heldFor() >= longHold:
		return gate.Abandoned
	case e.sentAt.IsZero():
		return gate.NotSent
	}
	return gate.Aborted
}

// heldFor is how long the request has been kept from the API.
func (e *exchange) heldFor() time.Duration {
	if e.sentAt.IsZero() {
		return time.Since(e.began)
	}
	return e.sentAt.Sub(e.began)
}

func (e *exchange) answer(request *extprocv3.ProcessingRequest) *extprocv3.ProcessingResponse {
	response := &extprocv3.ProcessingResponse{}
	switch part := request.GetRequest().(type) {
	case *extprocv3.ProcessingRequest_RequestHeaders:
		response.Response = &extprocv3.ProcessingResponse_RequestHeaders{RequestHeaders: e.requestHeaders()}
		response.ModeOverride = e.mode()
	case *extprocv3.ProcessingRequest_RequestBody:
		response.Response = &extprocv3.ProcessingResponse_RequestBody{RequestBody: e.requestBody(part.RequestBody)}
	case *extprocv3.ProcessingRequest_RequestTrailers:
		response.Response = &extprocv3.ProcessingResponse_RequestTrailers{RequestTrailers: &extprocv3.TrailersResponse{}}
	case *extprocv3.ProcessingRequest_ResponseHeaders:
		response.Response = &extprocv3.ProcessingResponse_ResponseHeaders{ResponseHeaders: e.responseHeaders(part.ResponseHeaders)}
		response.ModeOverride = e.mode()
	case *extprocv3.ProcessingRequest_ResponseBody:
		response.Response = &extprocv3.ProcessingResponse_ResponseBody{ResponseBody: e.responseBody(part.ResponseBody)}
	case *extprocv3.ProcessingRequest_ResponseTrailers:
		e.follower.SetStatus(door.ChargedStatus(e.status, value(part.ResponseTrailers.GetTrailers(), "grpc-status")))
		e.ended = true
		response.Response = &extprocv3.ProcessingResponse_ResponseTrailers{ResponseTrailers: &extprocv3.TrailersResponse{}}
	}
	return response
}

// mode asks Envoy for no more than the follower needs.
func (e *exchange) mode() *filterv3.ProcessingMode {
	mode := &filterv3.ProcessingMode{
		ResponseHeaderMode: filterv3.ProcessingMode_SKIP,
		// Envoy closes the stream once it has no more to send. Waiting for trailers
		// keeps it open until the response ends, whether or not that has any.
		ResponseTrailerMode: filterv3.ProcessingMode_SEND,
	}
	if e.needs.EditRequest {
		// Envoy has buffered this body already, for the gate.
		mode.RequestBodyMode = filterv3.ProcessingMode_BUFFERED
	} else if e.needs.CountInput {
		mode.RequestBodyMode = filterv3.ProcessingMode_STREAMED
	}
	if e.needs.Headers {
		mode.ResponseHeaderMode = filterv3.ProcessingMode_SEND
	}
	if e.follower.ReadsBody() {
		mode.ResponseBodyMode = filterv3.ProcessingMode_STREAMED
	}
	return mode
}

func (e *exchange) requestHeaders() *extprocv3.HeadersResponse {
	if !e.needs.PlainBody {
		return &extprocv3.HeadersResponse{}
	}
	mutation := setting("accept-encoding", "identity")
	mutation.RemoveHeaders = []string{"range"}
	return &extprocv3.HeadersResponse{Response: &extprocv3.CommonResponse{HeaderMutation: mutation}}
}

func (e *exchange) requestBody(body *extprocv3.HttpBody) *extprocv3.BodyResponse {
	if !e.needs.EditRequest {
		e.follower.CountInput(body.GetBody())
		return &extprocv3.BodyResponse{}
	}
	edited := e.follower.EditRequest(body.GetBody())
	answer := replacing(edited)
	answer.Response.HeaderMutation = setting("content-length", strconv.Itoa(len(edited)))
	return answer
}

func (e *exchange) responseHeaders(headers *extprocv3.HttpHeaders) *extprocv3.HeadersResponse {
	header := func(name string) string { return value(headers.GetHeaders(), name) }
	e.status, _ = strconv.Atoi(header(":status")) // 0 stands for none.
	e.follower.ReadHeaders(door.ChargedStatus(e.status, header("grpc-status")), header)

	awaitsTrailers := strings.HasPrefix(header("content-type"), "application/grpc")
	e.seenAll = !e.follower.ReadsBody() && !awaitsTrailers
	e.ended = headers.GetEndOfStream()
	if !e.follower.ChangesBody() {
		return &extprocv3.HeadersResponse{}
	}
	mutation := &extprocv3.HeaderMutation{RemoveHeaders: []string{"content-length"}}
	return &extprocv3.HeadersResponse{Response: &extprocv3.CommonResponse{HeaderMutation: mutation}}
}

func (e *exchange) responseBody(body *extprocv3.HttpBody) *extprocv3.BodyResponse {
	e.ended = body.GetEndOfStream()
	passed := e.follower.ReadBody(body.GetBody(), e.ended)
	if bytes.Equal(passed, body.GetBody()) {
		return &extprocv3.BodyResponse{}
	}
	return replacing(passed)
}

// value returns the first value of a header, or "".
func value(headers *corev3.HeaderMap, name string) string {
	for _, header := range headers.GetHeaders() {
		if header.GetKey() == name {
			return string(header.GetRawValue())
		}
	}
	return ""
}

func setting(name, value string) *extprocv3.HeaderMutation {
	return &extprocv3.HeaderMutation{SetHeaders: []*corev3.HeaderValueOption{{
		Header:       &corev3.HeaderValue{Key: name, RawValue: []byte(value)},
		AppendAction: corev3.HeaderValueOption_OVERWRITE_IF_EXISTS_OR_ADD,
	}}}
}

func replacing(body []byte) *extprocv3.BodyResponse {
	mutation := &extprocv3.BodyMutation{Mutation: &extprocv3.BodyMutation_Body{Body: body}}
	return &extprocv3.BodyResponse{Response: &extprocv3.CommonResponse{BodyMutation: mutation}}
}
