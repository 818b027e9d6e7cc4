//go:build linux

package main

// #cgo nocallback take_submitted
// #include "stream.h"
import "C"

import (
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/plangate/plangate/door/inline"
	"github.com/plangate/plangate/gate"
)

// maxDeciders is how many goroutines are kept between requests, with their grown
// stacks and their buffers. Past that many at once, each ends with its request.
const maxDeciders = 512

var (
	// idleDeciders wait on this channel.
	idleDeciders = make(chan *C.stream)
	deciders     atomic.Int64
)

// startDeciding starts to take requests from the workers, for as long as the process runs.
var startDeciding = sync.OnceValue(func() error {
	descriptor, err := C.open_queue()
	if descriptor < 0 {
		return fmt.Errorf("cannot open a queue for Envoy's workers: %w", err)
	}
	doorbell, err := os.NewFile(uintptr(descriptor), "doorbell").SyscallConn()
	if err != nil {
		return err
	}
	// Go's poller wakes the reader at each write, so the doorbell's count need not be read.
	go doorbell.Read(func(uintptr) (done bool) { //nolint:errcheck // It fails only on a closed file.
		dispatchSubmitted()
		return false
	})
	return nil
})

func dispatchSubmitted() {
	stream := C.take_submitted()
	for stream != nil {
		// Once it is answered, a stream may be freed.
		next := stream.next
		select {
		case idleDeciders <- stream:
		default:
			go new(decider).run(stream)
		}
		stream = next
	}
}

// decider answers one request after another, and reuses its buffers.
type decider struct {
	request inline.Request
	answer  inline.Answer
	encoder encoder
}

func (d *decider) run(first *C.stream) {
	isKept := deciders.Add(1) <= maxDeciders
	defer deciders.Add(-1)
	d.decide(first)
	for isKept {
		d.decide(<-idleDeciders)
	}
}

func (d *decider) decide(stream *C.stream) {
	c := findConfig(stream.config)
	if c != nil {
		metadata := d.read(stream.request, c.settings.Declared)
		c.door.DecideWith(metadata, &d.request, &d.answer)
	}
	if d.answer.Verdict == inline.Wait {
		d.wait(stream, c.door)
	}
	// Without a config the request has ended, and this only frees its stream.
	d.encoder.deliver(stream, &d.answer)
	d.request.Reset()
	d.answer.Reset()
}

var bodyStates = [...]inline.BodyState{
	C.BODY_WHOLE:     inline.BodyWhole,
	C.BODY_NOT_READ:  inline.BodyNotRead,
	C.BODY_TOO_LARGE: inline.BodyTooLarge,
}

// read copies a request's text into Go's memory, as the gate may keep parts of it. It
// keeps nothing of the body, which is only lent until the answer is delivered.
func (d *decider) read(from *C.request_copy, declared *gate.Declaration) (metadata string) {
	text := string(bytesOf(from.text))
	part := func(of C.envoy_text) string {
		start := uintptr(unsafe.Pointer(of.data)) - uintptr(unsafe.Pointer(from.text.data))
		return text[start:][:of.size]
	}

	r := &d.request
	r.Declared = declared
	r.Address = gate.ParseAddress(part(from.client))
	r.Peer = gate.ParseAddress(part(from.peer))
	for _, header := range unsafe.Slice(from.headers, from.header_count) {
		r.AddHeader(part(header.name), part(header.value))
	}
	r.BodyState = bodyStates[from.body_state]
	if from.body.size > 0 {
		r.Body = bytesOf(from.body)
	}
	return part(from.metadata)
}
