package extproc

import (
	"bytes"
	"errors"
	"strings"
	"time"

	extprocv3 "github.com/envoyproxy/go-control-plane/envoy/service/ext_proc/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/door/inline"
	"github.com/plangate/plangate/gate"
)

// longHold is half of the time that Envoy waits for an answer. It then closes the
// stream, just as it does when a client leaves, and lets the request go on.
const longHold = time.Second

var (
	errNoHeaders = status.Error(codes.InvalidArgument, "a stream must start with the request's headers")
	// errNotSent ends a stream on which Envoy has given the request up.
	errNotSent = errors.New("the request ended before its body")
)

// stream is one request's way through ext_proc. Envoy waits for the reply to each
// message, so once the request is admitted no reply waits for the store.
type stream struct {
	service *Service
	envoy   extprocv3.ExternalProcessor_ProcessServer
	answer  inline.Answer

	// isGuarded says that Envoy answers 503 if the stream fails before it lets the request go on.
	isGuarded bool
	// began is when the request came. sentAt is when it was let go on to the API, or zero.
	began, sentAt time.Time
	// hasResponse says that the response's headers have come.
	hasResponse bool
	// seenAll says that Envoy has no more to show. The response may still be running.
	seenAll bool
}

func (s *stream) serve(first *extprocv3.ProcessingRequest) error {
	headers := first.GetRequestHeaders()
	if headers == nil {
		return errNoHeaders
	}
	s.began = time.Now()
	s.isGuarded = hasHeader(headers.GetHeaders(), door.PendingHeader)
	// A follower must end even after a panic, or it would renew its slots for ever.
	defer s.end(gate.Abandoned)

	var err error
	ticket := ticketOf(first)
	if ticket == "" {
		err = s.decide(first)
	} else {
		err = s.takeUp(ticket)
	}
	if err == nil && s.answer.Verdict == inline.Admit {
		s.sentAt = time.Now()
		err = s.follow()
	}
	s.end(s.endingAfter(err))
	if errors.Is(err, gate.ErrBadTicket) {
		s.service.log.Error("cannot follow a request", zap.Error(err))
		return status.Error(codes.InvalidArgument, err.Error())
	}
	return nil
}

// decide answers the request's headers, and its body if a rule needs that.
func (s *stream) decide(first *extprocv3.ProcessingRequest) error {
	request := readRequest(s.envoy.Context(), first)
	s.decideOrWait(request)
	switch s.answer.Verdict {
	case inline.Refuse:
		return s.send(refusal(&s.answer))
	case inline.Admit:
		return s.send(admissionOnHeaders(&s.answer))
	}

	body, err := s.askForBody(bodyModeFor(request))
	if err != nil {
		return err
	}
	readBody(request, body)
	s.end(gate.NotSent) // This frees the room that the body had.
	s.answer.Reset()
	s.decideOrWait(request)
	if s.answer.Verdict == inline.Refuse {
		return s.send(refusal(&s.answer))
	}
	s.countInput(request.Body)
	return s.send(admissionOnBody(&s.answer))
}

// decideOrWait has Envoy hold the request for as long as it may wait for room.
func (s *stream) decideOrWait(request *inline.Request) {
	ctx := s.envoy.Context()
	s.service.decide(ctx, request, &s.answer)
	if s.answer.Verdict != inline.Wait {
		return
	}
	// If this fails, the stream has ended, and so the request leaves its line at once.
	_ = s.send(moreTime(s.answer.Waiter.Longest() + door.AfterWait))
	s.service.door.Wait(ctx, request, &s.answer)
}

// takeUp starts to follow a request that another door has admitted.
func (s *stream) takeUp(ticket string) error {
	err := s.service.door.TakeUp(ticket, &s.answer)
	if err != nil {
		return err
	}
	if !s.answer.EditsBody() {
		return s.send(admissionOnHeaders(&s.answer))
	}
	// Envoy has buffered this body already, for the other door.
	body, err := s.askForBody(buffered)
	if err != nil {
		return err
	}
	s.answer.EditBody(body.GetBody())
	return s.send(admissionOnBody(&s.answer))
}

// askForBody has Envoy keep the request from the API until its body is answered.
func (s *stream) askForBody(mode bodyMode) (*extprocv3.HttpBody, error) {
	err := s.send(requestForBody(mode))
	if err != nil {
		return nil, err
	}
	next, err := s.envoy.Recv()
	if err != nil {
		return nil, err
	}
	if next.GetRequestBody() == nil {
		// Envoy itself has answered, as it does for a client that is too slow.
		return nil, errNotSent
	}
	return next.GetRequestBody(), nil
}

// send fails if Envoy has closed the stream, though gRPC may still take the message.
func (s *stream) send(reply *extprocv3.ProcessingResponse) error {
	err := s.envoy.Context().Err()
	if err != nil {
		return err
	}
	return s.envoy.Send(reply)
}

// follow answers each message until nothing is left to read or to add.
func (s *stream) follow() error {
	for s.isFollowed() || !s.hasResponse && s.answer.EditsResponse() {
		next, err := s.envoy.Recv()
		if err != nil {
			return err
		}
		err = s.envoy.Send(s.replyTo(next))
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *stream) isFollowed() bool { return s.answer.Exchange != nil && !s.answer.Exchange.HasEnded() }

func (s *stream) replyTo(message *extprocv3.ProcessingRequest) *extprocv3.ProcessingResponse {
	switch part := message.GetRequest().(type) {
	case *extprocv3.ProcessingRequest_RequestBody:
		s.countInput(part.RequestBody.GetBody())
		return requestBodyReply(nil)
	case *extprocv3.ProcessingRequest_ResponseHeaders:
		return s.replyToResponseHeaders(part.ResponseHeaders, detailsOf(message))
	case *extprocv3.ProcessingRequest_ResponseBody:
		return s.replyToResponseBody(part.ResponseBody)
	case *extprocv3.ProcessingRequest_ResponseTrailers:
		if s.isFollowed() {
			s.answer.Exchange.ResponseTrailers(lookUpIn(part.ResponseTrailers.GetTrailers()))
		}
		return responseTrailersReply()
	}
	// Envoy sends nothing else in the modes that are asked for.
	return &extprocv3.ProcessingResponse{}
}

func (s *stream) countInput(part []byte) {
	if s.isFollowed() && s.answer.Exchange.ReadsRequestBody() {
		s.answer.Exchange.RequestBody(part)
	}
}

func (s *stream) replyToResponseHeaders(headers *extprocv3.HttpHeaders, details string) *extprocv3.ProcessingResponse {
	s.hasResponse = true
	mutation := responseMutation(&s.answer, headers.GetHeaders())
	if s.isFollowed() {
		exchange := s.answer.Exchange
		head := inline.ResponseHead{Header: lookUpIn(headers.GetHeaders()), Details: details, IsLast: headers.GetEndOfStream()}
		changesLength := exchange.ResponseHeaders(head)
		if changesLength {
			mutation.RemoveHeaders = []string{"content-length"}
		}
		protocol, _, _ := strings.Cut(head.Header("content-type"), "+")
		awaitsTrailers := protocol == "application/grpc"
		s.seenAll = !exchange.ReadsResponseBody() && !awaitsTrailers
	}
	return responseHeadersReply(mutation, modeFor(&s.answer))
}

func (s *stream) replyToResponseBody(body *extprocv3.HttpBody) *extprocv3.ProcessingResponse {
	passed := body.GetBody()
	if s.isFollowed() {
		passed = s.answer.Exchange.ResponseBody(body.GetBody(), body.GetEndOfStream())
	}
	if bytes.Equal(passed, body.GetBody()) {
		return responseBodyReply(nil)
	}
	return responseBodyReply(&extprocv3.CommonResponse{BodyMutation: replacing(passed)})
}

// endingAfter says what the end of the stream means. Envoy closes or cancels it
// alike when the response is over and when the client has left.
func (s *stream) endingAfter(err error) gate.Ending {
	code := status.Code(err)
	switch {
	case s.seenAll:
		return gate.Completed
	case s.isGuarded && s.sentAt.IsZero():
		return gate.NotSent
	case code == codes.ResourceExhausted || code == codes.Internal:
		// A message was too large or unreadable, and Envoy goes on without us.
		return gate.Abandoned
	case !s.isGuarded && !s.hasResponse && s.heldFor() >= longHold:
		return gate.Abandoned
	case s.sentAt.IsZero():
		return gate.NotSent
	}
	return gate.Aborted
}

// heldFor is how long the request has been kept from the API.
func (s *stream) heldFor() time.Duration {
	if s.sentAt.IsZero() {
		return time.Since(s.began)
	}
	return s.sentAt.Sub(s.began)
}

func (s *stream) end(ending gate.Ending) {
	if s.answer.Exchange != nil {
		s.answer.Exchange.End(ending)
	}
}
