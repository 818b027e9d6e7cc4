// Package load drives a server on loopback over HTTP/2, a bounded number of times.
//
// It writes its own frames. A gRPC client costs about as much CPU as the server
// does, which on a small machine would hide the difference between servers.
package load

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/plangate/plangate/internal/rawconn"
)

// Plan is a load to send on one connection, as one Envoy worker would.
type Plan struct {
	Address string
	// Path is a gRPC method if Message is set, and else what to GET.
	Path string
	// Message appends call i's protobuf message.
	Message func(b []byte, i int) []byte
	// Header gives one more header for call i.
	Header func(i int) (name, value string)
	// Admitted reads a gRPC reply.
	Admitted        func(reply []byte) bool
	Calls, InFlight int
}

// Result is what a load met with.
type Result struct {
	Admitted, Refused, Failed int
	Elapsed                   time.Duration
	latencies                 []time.Duration
}

// Latency returns a percentile.
func (r *Result) Latency(percent int) time.Duration {
	return r.latencies[(len(r.latencies)-1)*percent/100]
}

const (
	longest = 8 * time.Minute
	// window is as much as the server may send without our leave.
	window = 1<<31 - 1
)

type stream struct {
	began  time.Time
	reply  []byte
	status string
}

type driver struct {
	Plan
	Result
	in      *bufio.Reader
	out     *bufio.Writer
	framer  *http2.Framer
	encoder *hpack.Encoder
	decoder *hpack.Decoder
	block   bytes.Buffer
	message []byte
	streams map[uint32]*stream
	spare   []*stream
	sent    int
	// credit is the bytes that we may send, and owed those that we have not yet acknowledged.
	credit, owed int
}

// Run sends the load, and waits for every answer.
func Run(plan Plan) (*Result, error) {
	if target, err := netip.ParseAddrPort(plan.Address); err != nil || !target.Addr().IsLoopback() {
		return nil, fmt.Errorf("%q: load goes only to a loopback IP:PORT", plan.Address)
	}
	conn, err := net.Dial("tcp", plan.Address)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	conn = rawconn.Wrap(conn)
	d := &driver{Plan: plan, in: bufio.NewReaderSize(conn, 256<<10), out: bufio.NewWriterSize(conn, 256<<10), streams: map[uint32]*stream{}, credit: 65535}
	d.framer, d.encoder, d.decoder = http2.NewFramer(d.out, d.in), hpack.NewEncoder(&d.block), hpack.NewDecoder(4096, nil)
	d.framer.SetReuseFrames()
	d.latencies = make([]time.Duration, 0, plan.Calls)
	_, err = d.out.WriteString(http2.ClientPreface)
	err = errors.Join(err, conn.SetDeadline(time.Now().Add(longest)),
		d.framer.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: window}), d.framer.WriteWindowUpdate(0, window-65535))
	began := time.Now()
	for err == nil && len(d.latencies) < plan.Calls {
		err = d.step()
	}
	d.Elapsed = time.Since(began)
	slices.Sort(d.latencies)
	return &d.Result, err
}

// step tops up the calls in flight once all input is read, and handles one frame.
func (d *driver) step() error {
	if d.in.Buffered() == 0 {
		for len(d.streams) < d.InFlight && d.sent < d.Calls && d.credit > 16<<10 {
			if err := d.send(); err != nil {
				return err
			}
		}
		if err := d.out.Flush(); err != nil {
			return err
		}
	}
	frame, err := d.framer.ReadFrame()
	if err != nil {
		return err
	}
	return d.handle(frame)
}

func (d *driver) send() error {
	id := uint32(2*d.sent + 1)
	s := &stream{}
	if n := len(d.spare); n > 0 {
		s, d.spare = d.spare[n-1], d.spare[:n-1]
	}
	*s, d.streams[id] = stream{began: time.Now(), reply: s.reply[:0]}, s
	err := d.framer.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: d.headers(), EndHeaders: true, EndStream: d.Message == nil})
	if d.Message != nil && err == nil {
		d.message = d.Message(append(d.message[:0], 0, 0, 0, 0, 0), d.sent)
		binary.BigEndian.PutUint32(d.message[1:], uint32(len(d.message)-5))
		d.credit -= len(d.message)
		err = d.framer.WriteData(id, true, d.message)
	}
	d.sent++
	return err
}

// headers reuses the second call's block if no header varies: by then each is an index.
func (d *driver) headers() []byte {
	if d.sent > 1 && d.Header == nil {
		return d.block.Bytes()
	}
	fields := []string{":method", "GET", ":scheme", "http", ":path", d.Path, ":authority", "load"}
	if d.Message != nil {
		fields[1] = "POST"
		fields = append(fields, "te", "trailers", "grpc-timeout", "2000m", "content-type", "application/grpc")
	}
	if d.Header != nil {
		name, value := d.Header(d.sent)
		fields = append(fields, name, value)
	}
	d.block.Reset()
	for pair := range slices.Chunk(fields, 2) {
		_ = d.encoder.WriteField(hpack.HeaderField{Name: pair[0], Value: pair[1]}) // A bytes.Buffer cannot fail.
	}
	return d.block.Bytes()
}

func (d *driver) handle(frame http2.Frame) error {
	id := frame.Header().StreamID
	switch f := frame.(type) {
	case *http2.HeadersFrame:
		if err := d.readStatus(id, f.HeaderBlockFragment()); err != nil {
			return err
		}
		d.finishIf(f.StreamEnded(), id)
	case *http2.DataFrame:
		if s := d.streams[id]; s != nil && d.Message != nil {
			s.reply = append(s.reply, f.Data()...)
		}
		d.finishIf(f.StreamEnded(), id)
		if d.owed += int(f.Length); d.owed > window/2 {
			owed := uint32(d.owed)
			d.owed = 0
			return d.framer.WriteWindowUpdate(0, owed)
		}
	case *http2.RSTStreamFrame:
		d.finishIf(true, id)
	case *http2.WindowUpdateFrame:
		if id == 0 {
			d.credit += int(f.Increment)
		}
	case *http2.SettingsFrame:
		if most, stated := f.Value(http2.SettingMaxConcurrentStreams); stated {
			d.InFlight = min(d.InFlight, int(most))
		}
		if !f.IsAck() {
			return d.framer.WriteSettingsAck()
		}
	case *http2.PingFrame:
		return d.framer.WritePing(true, f.Data)
	case *http2.GoAwayFrame:
		return fmt.Errorf("the server went away: %v", f.ErrCode)
	}
	return nil
}

// readStatus skips the headers of gRPC replies, whose message says enough.
func (d *driver) readStatus(id uint32, block []byte) error {
	if d.Message != nil {
		return nil
	}
	fields, err := d.decoder.DecodeFull(block)
	if s := d.streams[id]; s != nil && len(fields) > 0 && fields[0].Name == ":status" {
		s.status = fields[0].Value
	}
	return err
}

func (d *driver) finishIf(ended bool, id uint32) {
	s := d.streams[id]
	if !ended || s == nil {
		return
	}
	delete(d.streams, id)
	d.latencies, d.spare = append(d.latencies, time.Since(s.began)), append(d.spare, s)
	switch answered := len(s.reply) > 5; {
	case s.status == "200", answered && d.Plan.Admitted(s.reply[5:]):
		d.Result.Admitted++
	case s.status == "429", answered:
		d.Refused++
	default:
		d.Failed++
	}
}
