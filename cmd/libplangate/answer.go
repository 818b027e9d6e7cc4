//go:build linux

package main

// #cgo nocallback deliver
// #cgo noescape deliver
// #include "stream.h"
import "C"

import (
	"runtime/cgo"
	"unsafe"

	"github.com/plangate/plangate/door/inline"
	"github.com/plangate/plangate/gate"
)

// maxKeptText is the largest buffer that an encoder keeps for its next answer, in bytes.
const maxKeptText = 16 << 10

var verdicts = [...]C.verdict{inline.Refuse: C.REFUSE, inline.Admit: C.ADMIT, inline.ReadBody: C.READ_BODY}

// encoder puts an answer in the form that C.deliver takes, so that it crosses in one call.
type encoder struct {
	outline C.outline
	sizes   []C.size_t
	text    []byte
}

// deliver gives a stream its answer. The stream must not be used afterwards.
func (e *encoder) deliver(stream *C.stream, answer *inline.Answer) {
	e.encode(answer)
	if answer.Exchange != nil {
		e.outline.exchange = C.uintptr_t(cgo.NewHandle(answer.Exchange))
	}
	text := (*C.char)(unsafe.Pointer(unsafe.SliceData(e.text)))
	isOpen := C.deliver(stream, e.outline, unsafe.SliceData(e.sizes), text)
	if !isOpen && answer.Exchange != nil {
		closeExchange(e.outline.exchange, false)
	}
	if cap(e.text) > maxKeptText {
		e.text = nil
	}
}

// encode adds the lists in the order of C's list_name.
func (e *encoder) encode(a *inline.Answer) {
	e.outline = C.outline{verdict: verdicts[a.Verdict], status: C.uint32_t(a.Status), max_body: C.size_t(a.MaxBody)}
	e.sizes = e.sizes[:0]
	e.text = e.text[:0]

	for _, name := range a.RemoveFromRequest {
		e.add(C.REMOVE_FROM_REQUEST, gate.Header{Name: name})
	}
	e.add(C.SET_ON_REQUEST, a.SetOnRequest...)
	e.add(C.SET_ON_RESPONSE, a.Response[gate.Replace]...)
	e.add(C.ADD_TO_RESPONSE, a.Response[gate.Append]...)
	e.add(C.OFFER_TO_RESPONSE, a.Response[gate.IfAbsent]...)
	e.add(C.METADATA, a.Metadata...)
	if a.Body != "" {
		e.add(C.BODY, gate.Header{Value: a.Body})
	}
}

func (e *encoder) add(list C.list_name, pairs ...gate.Header) {
	e.outline.counts[list] += C.size_t(len(pairs))
	for _, pair := range pairs {
		e.sizes = append(e.sizes, C.size_t(len(pair.Name)), C.size_t(len(pair.Value)))
		e.text = append(e.text, pair.Name...)
		e.text = append(e.text, pair.Value...)
	}
}
