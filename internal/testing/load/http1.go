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

// RunHTTP1 sends a plan's GET requests over HTTP/1.1, with one connection for each
// request in flight. Every response must state its length.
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
	responses := bufio.NewReader(conn)
	var request []byte
	for {
		call := int(started.Add(1)) - 1
		if call >= plan.Calls {
			return nil
		}
		name, value := plan.Header(call)
		request = fmt.Appendf(request[:0], "GET %s HTTP/1.1\r\nhost: api.example.com\r\n%s: %s\r\n\r\n", plan.Path, name, value)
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
	for {
		line, err := messages.ReadSlice('\n')
		if err != nil {
			return err
		}
		if string(line) == "\r\n" {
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

// ServeHTTP1 is an API that costs as little as it can: it answers each of Envoy's
// requests with 200. It returns when the listener is closed.
func ServeHTTP1(listener net.Listener) {
	for {
		socket, err := listener.Accept()
		if err != nil {
			return
		}
		go answerInTurn(bypass.Wrap(socket))
	}
}

func answerInTurn(conn net.Conn) {
	defer conn.Close()
	response := []byte("HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: 11\r\n\r\n{\"ok\":true}")
	requests := bufio.NewReader(conn)
	for skipMessage(requests) == nil {
		_, err := conn.Write(response)
		if err != nil {
			return
		}
	}
}
