//go:build linux

// Command libplangate is plangate as a dynamic module of Envoy. make module builds it.
//
// A request takes this way:
//
//  1. One of Envoy's workers holds it back (hooks.c).
//  2. A copy goes to Go, with the others of that moment (queue.c, request.c, decide.go).
//  3. A goroutine has cmd/internal/module decide it, and delivers the answer (answer.go).
//  4. The worker carries the answer out (answer.c).
//
// The worker's steps are in C so that it never waits for Go's scheduler or garbage
// collector, and wakes no thread for a single request. It calls into Go only for a
// request that must be followed to its end (follow.go). The C code decides nothing.
package main

// Envoy supplies the functions of envoy.h. With "-z now", an Envoy that lacks one
// refuses to load the module, and names the function.

// #cgo CFLAGS: -Wall
// #cgo LDFLAGS: -Wl,--unresolved-symbols=ignore-all -Wl,-z,now
// #include "stream.h"
import "C"

import (
	"os/signal"
	"syscall"
	"unsafe"
)

// Envoy ignores SIGPIPE. Unless Go is told so, it ends the process when a write to
// the standard error finds no reader.
func init() { signal.Ignore(syscall.SIGPIPE) }

// main never runs, but a library needs one.
func main() {}

// bytesOf does not copy, so its result lasts only as long as the C memory.
func bytesOf(text C.envoy_text) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(text.data)), text.size)
}

// textOf lends a string to C for the length of one call.
func textOf(s string) C.envoy_text {
	return C.envoy_text{data: (*C.char)(unsafe.Pointer(unsafe.StringData(s))), size: C.size_t(len(s))}
}

// textOfBytes lends bytes to C for the length of one call.
func textOfBytes(b []byte) C.envoy_text {
	return textOf(unsafe.String(unsafe.SliceData(b), len(b)))
}
