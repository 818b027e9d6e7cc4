package load

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/plangate/plangate/internal/bypass"
)

const (
	// initialWindow is HTTP/2's flow-control window at the start, and maxWindow its largest.
	initialWindow = 65535
	maxWindow     = 1<<31 - 1
	// maxFrame is the most bytes of data in one frame, and so in one message.
	maxFrame = 16 << 10
	// prefixSize is that of the flag and length before a gRPC message.
	prefixSize = 5
	bufferSize = 256 << 10
)

// stream is a call in flight.
type stream struct {
	began  time.Time
	reply  []byte
	status string
}

// connection sends calls, and reads their answers, on one goroutine.
type connection struct {
	plan   Plan
	result *Result

	in      *bufio.Reader
	out     *bufio.Writer
	framer  *http2.Framer
	encoder *hpack.Encoder
	decoder *hpack.Decoder
	// headerBlock and message are reused by each call.
	headerBlock bytes.Buffer
	message     []byte
	// lastHeader is the plan's header in the latest sameHeaders calls.
	lastHeader  [2]string
	sameHeaders int

	streams map[uint32]*stream
	// finished has streams to use again.
	finished []*stream
	// first is the number of this connection's first call, and sent counts its calls.
	first, sent int
	// sendWindow is the bytes that we may send, and unacknowledged those that we have read since our last window update.
	sendWindow, unacknowledged int
	// goingAway says that the server takes no new calls on this connection.
	goingAway bool
}

// runConnection adds to result until the plan is done, or the server wants a new connection.
func runConnection(plan Plan, result *Result, deadline time.Time) error {
	socket, err := net.Dial("tcp", plan.Address)
	if err != nil {
		return err
	}
	defer socket.Close()
	err = socket.SetDeadline(deadline)
	if err != nil {
		return err
	}
	c := newConnection(bypass.Wrap(socket), plan, result)
	err = c.greet()
	for err == nil && (len(c.streams) > 0 || c.hasMoreToSend()) {
		err = c.step()
	}
	return err
}

func newConnection(socket net.Conn, plan Plan, result *Result) *connection {
	c := &connection{
		plan:       plan,
		result:     result,
		in:         bufio.NewReaderSize(socket, bufferSize),
		out:        bufio.NewWriterSize(socket, bufferSize),
		decoder:    hpack.NewDecoder(4096, nil),
		streams:    map[uint32]*stream{},
		first:      len(result.latencies),
		sendWindow: initialWindow,
	}
	c.encoder = hpack.NewEncoder(&c.headerBlock)
	c.framer = http2.NewFramer(c.out, c.in)
	c.framer.SetReuseFrames()
	return c
}

// greet opens the windows fully, so that the server never waits for us.
func (c *connection) greet() error {
	_, err := c.out.WriteString(http2.ClientPreface)
	return errors.Join(err,
		c.framer.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: maxWindow}),
		c.framer.WriteWindowUpdate(0, maxWindow-initialWindow))
}

func (c *connection) hasMoreToSend() bool { return !c.goingAway && c.first+c.sent < c.plan.Calls }

// step tops up the calls in flight once all input is read, and handles one frame.
func (c *connection) step() error {
	if c.in.Buffered() == 0 {
		for c.hasMoreToSend() && len(c.streams) < c.plan.InFlight && c.sendWindow > maxFrame {
			err := c.send()
			if err != nil {
				return err
			}
		}
		err := c.out.Flush()
		if err != nil {
			return err
		}
	}
	frame, err := c.framer.ReadFrame()
	if err != nil {
		return err
	}
	return c.handle(frame)
}

func (c *connection) send() error {
	id := uint32(2*c.sent + 1)
	call := c.first + c.sent
	c.streams[id] = c.newStream()
	isGRPC := c.plan.Message != nil
	block := c.headers(call)
	c.sent++
	err := c.framer.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: block, EndHeaders: true, EndStream: !isGRPC})
	if err != nil || !isGRPC {
		return err
	}
	var prefix [prefixSize]byte
	c.message = c.plan.Message(append(c.message[:0], prefix[:]...), call)
	binary.BigEndian.PutUint32(c.message[1:], uint32(len(c.message)-prefixSize))
	c.sendWindow -= len(c.message)
	return c.framer.WriteData(id, true, c.message)
}

func (c *connection) newStream() *stream {
	last := len(c.finished) - 1
	if last < 0 {
		return &stream{began: time.Now()}
	}
	s := c.finished[last]
	c.finished = c.finished[:last]
	*s = stream{began: time.Now(), reply: s.reply[:0]}
	return s
}

// headers reuses a block from the third call in a row with the same headers: by then
// HPACK writes each as an index.
func (c *connection) headers(call int) []byte {
	var name, value string
	if c.plan.Header != nil {
		name, value = c.plan.Header(call)
	}
	if c.lastHeader != [2]string{name, value} {
		c.lastHeader = [2]string{name, value}
		c.sameHeaders = 0
	}
	c.sameHeaders++
	if c.sameHeaders > 2 {
		return c.headerBlock.Bytes()
	}
	fields := []string{":method", "GET", ":scheme", "http", ":path", c.plan.Path, ":authority", "load"}
	if c.plan.Message != nil {
		fields[1] = "POST"
		fields = append(fields, "te", "trailers", "grpc-timeout", "2000m", "content-type", "application/grpc")
	}
	if c.plan.Header != nil {
		fields = append(fields, name, value)
	}
	c.headerBlock.Reset()
	for pair := range slices.Chunk(fields, 2) {
		_ = c.encoder.WriteField(hpack.HeaderField{Name: pair[0], Value: pair[1]}) // A bytes.Buffer cannot fail.
	}
	return c.headerBlock.Bytes()
}

func (c *connection) handle(frame http2.Frame) error {
	id := frame.Header().StreamID
	switch f := frame.(type) {
	case *http2.HeadersFrame:
		return c.readHeaders(f)
	case *http2.DataFrame:
		return c.readData(f)
	case *http2.RSTStreamFrame:
		c.finish(id)
	case *http2.WindowUpdateFrame:
		if id == 0 {
			c.sendWindow += int(f.Increment)
		}
	case *http2.SettingsFrame:
		most, stated := f.Value(http2.SettingMaxConcurrentStreams)
		if stated {
			c.plan.InFlight = min(c.plan.InFlight, int(most))
		}
		if !f.IsAck() {
			return c.framer.WriteSettingsAck()
		}
	case *http2.PingFrame:
		return c.framer.WritePing(true, f.Data)
	case *http2.GoAwayFrame:
		if f.ErrCode != http2.ErrCodeNo {
			return fmt.Errorf("the server went away: %v", f.ErrCode)
		}
		c.goingAway = true
	}
	return nil
}

// readHeaders skips the headers of gRPC replies, whose message says enough.
func (c *connection) readHeaders(f *http2.HeadersFrame) error {
	if c.plan.Message == nil {
		fields, err := c.decoder.DecodeFull(f.HeaderBlockFragment())
		if err != nil {
			return err
		}
		s := c.streams[f.StreamID]
		if s != nil && len(fields) > 0 && fields[0].Name == ":status" {
			s.status = fields[0].Value
		}
	}
	if f.StreamEnded() {
		c.finish(f.StreamID)
	}
	return nil
}

func (c *connection) readData(f *http2.DataFrame) error {
	s := c.streams[f.StreamID]
	if s != nil && c.plan.Message != nil {
		s.reply = append(s.reply, f.Data()...)
	}
	if f.StreamEnded() {
		c.finish(f.StreamID)
	}
	c.unacknowledged += int(f.Length)
	if c.unacknowledged <= maxWindow/2 {
		return nil
	}
	increment := uint32(c.unacknowledged)
	c.unacknowledged = 0
	return c.framer.WriteWindowUpdate(0, increment)
}

func (c *connection) finish(id uint32) {
	s := c.streams[id]
	if s == nil {
		return
	}
	delete(c.streams, id)
	c.finished = append(c.finished, s)
	c.result.latencies = append(c.result.latencies, time.Since(s.began))
	hasMessage := len(s.reply) > prefixSize
	switch {
	case s.status == "200", hasMessage && c.plan.Admitted(s.reply[prefixSize:]):
		c.result.Admitted++
	case s.status == "429", hasMessage:
		c.result.Refused++
	default:
		c.result.Failed++
	}
}
