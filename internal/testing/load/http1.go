package load

import (
	"bufio"
	"bytes"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/plangate/plangate/internal/bypass"
)

// readSize is the most bytes that one read takes from a connection.
const readSize = 64 << 10

// RunHTTP1 sends a plan's requests over HTTP/1.1, with one connection for each
// request in flight.
//
// It reads no more of a response than it must. On a small machine, net/http would
// take the CPU that shows the difference between servers.
func RunHTTP1(plan Plan) (*Result, error) {
	target, err := netip.ParseAddrPort(plan.Address)
	if err != nil || !target.Addr().IsLoopback() {
		return nil, fmt.Errorf("%q: load goes only to a loopback IP:PORT", plan.Address)
	}
	var started atomic.Int64
	return inParallel(plan.InFlight, func(result *Result) error { return requestInTurn(plan, &started, result) })
}

// requestInTurn uses one connection until all of the plan's requests have started.
func requestInTurn(plan Plan, started *atomic.Int64, result *Result) error {
	socket, err := net.Dial("tcp", plan.Address)
	if err != nil {
		return err
	}
	defer socket.Close()
	err = socket.SetDeadline(time.Now().Add(longest))
	if err != nil {
		return err
	}
	conn := bypass.Wrap(socket)
	responses := bufio.NewReaderSize(conn, readSize)
	var request []byte
	for {
		call := int(started.Add(1)) - 1
		if call >= plan.Calls {
			return nil
		}
		request = appendRequest(request[:0], &plan, call)
		began := time.Now()
		_, err := conn.Write(request)
		if err != nil {
			return err
		}
		err = countResponse(responses, result)
		if err != nil {
			return err
		}
		result.latencies = append(result.latencies, time.Since(began))
	}
}

func appendRequest(request []byte, plan *Plan, call int) []byte {
	name, value := plan.Header(call)
	if plan.Body == nil {
		return fmt.Appendf(request, "GET %s HTTP/1.1\r\nhost: api.example.com\r\n%s: %s\r\n\r\n", plan.Path, name, value)
	}
	request = fmt.Appendf(request, "POST %s HTTP/1.1\r\nhost: api.example.com\r\n%s: %s\r\n", plan.Path, name, value)
	request = fmt.Appendf(request, "content-type: application/json\r\ncontent-length: %d\r\n\r\n", len(plan.Body))
	return append(request, plan.Body...)
}

func countResponse(responses *bufio.Reader, result *Result) error {
	statusLine, err := responses.ReadSlice('\n')
	switch {
	case err != nil:
		return err
	case bytes.HasPrefix(statusLine, []byte("HTTP/1.1 200")):
		result.Admitted++
	case bytes.HasPrefix(statusLine, []byte("HTTP/1.1 429")):
		result.Refused++
	default:
		result.Failed++
	}
	return skipMessage(responses)
}

// skipMessage reads to the end of a message whose header names are in lower case, as Envoy writes them.
func skipMessage(messages *bufio.Reader) error {
	bodyLength := 0
	isChunked := false
	for {
		line, err := messages.ReadSlice('\n')
		if err != nil {
			return err
		}
		switch {
		case string(line) == "transfer-encoding: chunked\r\n":
			isChunked = true
		case string(line) == "\r\n" && isChunked:
			return skipChunks(messages)
		case string(line) == "\r\n":
			_, err = messages.Discard(bodyLength)
			return err
		}
		digits, isLength := bytes.CutPrefix(line, []byte("content-length:"))
		if isLength {
			bodyLength, err = strconv.Atoi(string(bytes.TrimSpace(digits)))
		}
		if err != nil {
			return err
		}
	}
}

// skipChunks reads to the end of a chunked body that has no trailers.
func skipChunks(messages *bufio.Reader) error {
	for {
		line, err := messages.ReadSlice('\n')
		if err != nil {
			return err
		}
		size, err := strconv.ParseInt(string(bytes.TrimSpace(line)), 16, 32)
		if err != nil {
			return err
		}
		_, err = messages.Discard(int(size) + len("\r\n"))
		if err != nil || size == 0 {
			return err
		}
	}
}

// Response is an HTTP/1.1 response, in the parts that are each written at once.
type Response [][]byte

// JSONResponse has a body of a stated length.
func JSONResponse(body string) Response {
	return Response{fmt.Appendf(nil, "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%s", len(body), body)}
}

// EventResponse is a stream of server-sent events, with no pause between them.
func EventResponse(events []string) Response {
	response := Response{[]byte("HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n")}
	for _, data := range events {
		event := "data: " + data + "\n\n"
		response = append(response, fmt.Appendf(nil, "%x\r\n%s\r\n", len(event), event))
	}
	return append(response, []byte("0\r\n\r\n"))
}

// ServeHTTP1 is an API that costs as little as it can. It answers each of Envoy's
// requests with what respond returns, until the listener is closed.
func ServeHTTP1(listener net.Listener, respond func() Response) {
	for {
		socket, err := listener.Accept()
		if err != nil {
			return
		}
		go answerInTurn(bypass.Wrap(socket), respond)
	}
}

func answerInTurn(conn net.Conn, respond func() Response) {
	defer conn.Close()
	requests := bufio.NewReaderSize(conn, readSize)
	for skipMessage(requests) == nil {
		for _, part := range respond() {
			_, err := conn.Write(part)
			if err != nil {
				return
			}
		}
	}
}
