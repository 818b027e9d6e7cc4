//go:build linux

package main

// #include "stream.h"
import "C"

import (
	"bytes"
	"runtime/cgo"

	"github.com/plangate/plangate/door/inline"
	"github.com/plangate/plangate/gate"
)

// A worker calls the functions in this file, for a request that has an exchange.

func exchangeOf(handle C.uintptr_t) *inline.Exchange {
	return cgo.Handle(handle).Value().(*inline.Exchange)
}

//export showRequestBody
func showRequestBody(handle C.uintptr_t, filter *C.envoy_filter, which C.envoy_body) {
	exchange := exchangeOf(handle)
	if exchange.ReadsRequestBody() {
		exchange.RequestBody(bodyOf(filter, which))
	}
}

//export showResponseHeaders
func showResponseHeaders(handle C.uintptr_t, filter *C.envoy_filter, details C.envoy_text, isLast C.bool) {
	head := inline.ResponseHead{
		Header:  lookUpIn(filter, C.ENVOY_RESPONSE_HEADERS),
		Details: string(bytesOf(details)),
		IsLast:  bool(isLast),
	}
	changesLength := exchangeOf(handle).ResponseHeaders(head)
	if changesLength {
		C.envoy_set_header(filter, C.ENVOY_RESPONSE_HEADERS, textOf("content-length"), C.envoy_text{})
	}
}

//export showResponseBody
func showResponseBody(handle C.uintptr_t, filter *C.envoy_filter, isLast C.bool) {
	exchange := exchangeOf(handle)
	var part []byte
	if exchange.ReadsResponseBody() {
		part = bodyOf(filter, C.ENVOY_RESPONSE_PART)
	}
	passed := exchange.ResponseBody(part, bool(isLast))
	if !bytes.Equal(passed, part) {
		// Appending comes first, as passed may point into the bytes that are drained.
		C.envoy_append_body(filter, C.ENVOY_RESPONSE_PART, textOfBytes(passed))
		C.envoy_drain_body(filter, C.ENVOY_RESPONSE_PART, C.size_t(len(part)))
	}
}

//export showResponseTrailers
func showResponseTrailers(handle C.uintptr_t, filter *C.envoy_filter) {
	rest := exchangeOf(handle).ResponseTrailers(lookUpIn(filter, C.ENVOY_RESPONSE_TRAILERS))
	if len(rest) > 0 {
		C.envoy_append_body(filter, C.ENVOY_HELD_RESPONSE, textOfBytes(rest))
	}
}

//export closeExchange
func closeExchange(handle C.uintptr_t, wasSent C.bool) {
	ending := gate.NotSent
	if wasSent {
		ending = gate.Aborted
	}
	exchangeOf(handle).End(ending)
	cgo.Handle(handle).Delete()
}

// lookUpIn returns a function that gives a header's first value, or "".
func lookUpIn(filter *C.envoy_filter, which C.envoy_headers) func(name string) string {
	return func(name string) string {
		var value C.envoy_text
		C.envoy_get_header(filter, which, textOf(name), &value, 0, nil) //nolint:gocritic // It objects to cgo's own check of the pointer.
		return string(bytesOf(value))
	}
}

// bodyOf returns a body in one piece, which lasts until the hook ends.
func bodyOf(filter *C.envoy_filter, which C.envoy_body) []byte {
	chunks := make([]C.envoy_text, C.envoy_count_chunks(filter, which))
	if len(chunks) == 0 {
		return nil
	}
	C.envoy_get_chunks(filter, which, &chunks[0])
	if len(chunks) == 1 {
		return bytesOf(chunks[0])
	}
	body := make([]byte, 0, C.envoy_body_size(filter, which))
	for _, chunk := range chunks {
		body = append(body, bytesOf(chunk)...)
	}
	return body
}
