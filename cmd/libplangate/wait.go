//go:build linux

package main

// #include "stream.h"
import "C"

import (
	"context"
	"sync"

	"github.com/plangate/plangate/cmd/internal/module"
)

// waiters has, for each request that waits for room, what takes it out of its line.
var waiters = struct {
	sync.Mutex
	leave map[*C.stream]context.CancelFunc
}{leave: map[*C.stream]context.CancelFunc{}}

// wait returns when the request has its answer, or its client has left.
func (d *decider) wait(stream *C.stream, door *module.Door) {
	ctx, leave := context.WithCancel(context.Background())
	waiters.Lock()
	waiters.leave[stream] = leave
	waiters.Unlock()
	defer stopWaiting(stream)

	isOpen := C.start_waiting(stream)
	if !isOpen {
		leave()
	}
	door.Wait(ctx, &d.request, &d.answer)
}

// stopWaiting is also called by a worker, when a request ends that has waited.
//
//export stopWaiting
func stopWaiting(request *C.stream) {
	waiters.Lock()
	defer waiters.Unlock()
	leave := waiters.leave[request]
	if leave != nil {
		leave()
		delete(waiters.leave, request)
	}
}
