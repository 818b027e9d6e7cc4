// Package load drives a server on loopback over HTTP/2, a bounded number of times.
//
// It writes its own frames. A gRPC client costs about as much CPU as the server
// does, which on a small machine would hide the difference between servers.
package load

import (
	"fmt"
	"net/netip"
	"slices"
	"time"
)

// Plan is a load to send on one connection at a time, as one Envoy worker would.
type Plan struct {
	Address string
	// Path is a gRPC method if Message is set, and else what to GET.
	Path string
	// Message appends call i's protobuf message.
	Message func(b []byte, i int) []byte
	// Body, if set, is JSON that RunHTTP1 posts.
	Body []byte
	// Header gives one more header for call i.
	Header func(i int) (name, value string)
	// Admitted reads a gRPC reply.
	Admitted        func(reply []byte) bool
	Calls, InFlight int
}

// Result counts the answers to a load.
type Result struct {
	Admitted, Refused, Failed int
	Elapsed                   time.Duration
	latencies                 []time.Duration
}

// Latency returns a percentile.
func (r *Result) Latency(percent int) time.Duration {
	return r.latencies[(len(r.latencies)-1)*percent/100]
}

// longest bounds the time of a load.
const longest = 8 * time.Minute

// Run sends the load, and waits for every answer. If the server asks for a new
// connection, it finishes the calls in flight and goes on with another.
func Run(plan Plan) (*Result, error) {
	target, err := netip.ParseAddrPort(plan.Address)
	if err != nil || !target.Addr().IsLoopback() {
		return nil, fmt.Errorf("%q: load goes only to a loopback IP:PORT", plan.Address)
	}
	result := &Result{latencies: make([]time.Duration, 0, plan.Calls)}
	began := time.Now()
	for err == nil && len(result.latencies) < plan.Calls {
		err = runConnection(plan, result, began.Add(longest))
	}
	result.Elapsed = time.Since(began)
	slices.Sort(result.latencies)
	return result, err
}
