package extproc

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/door/inline"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/internal/wire"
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
	envoy   grpc.ServerStream
	answer  inline.Answer

	// isGuarded says that Envoy answers 503 if the stream fails before it lets the request go on.
	isGuarded bool
	// began is when the request came. sentAt is when it was let go on to the API, or zero.
	began, sentAt time.Time
	// hasResponse says that the response's headers have come.
	hasResponse bool
	// seenAll says that Envoy has no more to show. The response may still be running.
	seenAll bool
	// lostEnvoy says that the connection ended while the stream was open.
	lostEnvoy atomic.Bool
}

func (s *stream) serve() error {
	first, err := s.receive()
	if err != nil {
		return err
	}
	if first.part != requestHeaders {
		return errNoHeaders
	}
	s.began = time.Now()
	s.isGuarded = first.hasHeader(door.PendingHeader)
	// A follower must end even after a panic, or it would renew its slots for ever.
	defer s.end(gate.Abandoned)

	ticket := first.ticket()
	if ticket == "" {
		err = s.decide(&first)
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
func (s *stream) decide(first *message) error {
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
	readBody(request, &body)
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
	s.answer.EditBody(body.body)
	return s.send(admissionOnBody(&s.answer))
}

// askForBody has Envoy keep the request from the API until its body is answered.
func (s *stream) askForBody(mode bodyMode) (message, error) {
	err := s.send(requestForBody(mode))
	if err != nil {
		return message{}, err
	}
	next, err := s.receive()
	if err == nil && next.part != requestBody {
		// Envoy itself has answered, as it does for a client that is too slow.
		return message{}, errNotSent
	}
	return next, err
}

func (s *stream) receive() (message, error) {
	encoded, err := door.Receive(s.envoy)
	if err != nil {
		return message{}, err
	}
	return decode(encoded)
}

// send fails if Envoy has closed the stream, though gRPC may still take the message.
func (s *stream) send(reply wire.Message) error {
	err := s.envoy.Context().Err()
	if err != nil {
		return err
	}
	return door.Send(s.envoy, reply)
}

// follow answers each message until nothing is left to read or to add.
func (s *stream) follow() error {
	for s.isFollowed() || !s.hasResponse && s.answer.EditsResponse() {
		next, err := s.receive()
		if err != nil {
			return err
		}
		err = door.Send(s.envoy, s.replyTo(&next))
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *stream) isFollowed() bool { return s.answer.Exchange != nil && !s.answer.Exchange.HasEnded() }

func (s *stream) replyTo(m *message) wire.Message {
	switch m.part {
	case requestBody:
		s.countInput(m.body)
		return passing(requestBodyReply)
	case responseHeaders:
		return s.replyToResponseHeaders(m)
	case responseBody:
		return s.replyToResponseBody(m)
	case responseTrailers:
		if s.isFollowed() {
			s.answer.Exchange.ResponseTrailers(m.header)
		}
		return passing(responseTrailersReply)
	}
	// Envoy sends nothing else in the modes that are asked for.
	return nil
}

func (s *stream) countInput(part []byte) {
	if s.isFollowed() && s.answer.Exchange.ReadsRequestBody() {
		s.answer.Exchange.RequestBody(part)
	}
}

func (s *stream) replyToResponseHeaders(m *message) wire.Message {
	s.hasResponse = true
	changesLength := false
	if s.isFollowed() {
		exchange := s.answer.Exchange
		changesLength = exchange.ResponseHeaders(inline.ResponseHead{Header: m.header, Details: m.details(), IsLast: m.isLast})
		protocol, _, _ := strings.Cut(m.header("content-type"), "+")
		awaitsTrailers := protocol == "application/grpc"
		s.seenAll = !exchange.ReadsResponseBody() && !awaitsTrailers
	}
	return responseChanges(&s.answer, m, changesLength)
}

func (s *stream) replyToResponseBody(m *message) wire.Message {
	passed := m.body
	if s.isFollowed() {
		passed = s.answer.Exchange.ResponseBody(m.body, m.isLast)
	}
	if bytes.Equal(passed, m.body) {
		return passing(responseBodyReply)
	}
	return replacingResponseBody(passed)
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
	case code == codes.ResourceExhausted || code == codes.Internal || errors.Is(err, door.ErrMalformed):
		// A message was too large or unreadable, and Envoy goes on without us.
		return gate.Abandoned
	case !s.isGuarded && !s.hasResponse && s.heldFor() >= longHold:
		return gate.Abandoned
	case s.sentAt.IsZero():
		return gate.NotSent
	case s.lostEnvoy.Load() && !errors.Is(err, io.EOF):
		return gate.Abandoned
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
