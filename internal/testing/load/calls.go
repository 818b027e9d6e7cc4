package load

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// RunCalls makes a number of calls through a client of the caller's own, some at
// a time. A call reports whether it was admitted, and its error ends the load.
func RunCalls(calls, inFlight int, call func(i int) (admitted bool, err error)) (*Result, error) {
	var started atomic.Int64
	deadline := time.Now().Add(longest)
	return inParallel(inFlight, func(result *Result) error {
		for time.Now().Before(deadline) {
			i := int(started.Add(1)) - 1
			if i >= calls {
				return nil
			}
			began := time.Now()
			admitted, err := call(i)
			if err != nil {
				return err
			}
			result.latencies = append(result.latencies, time.Since(began))
			if admitted {
				result.Admitted++
			} else {
				result.Refused++
			}
		}
		return errors.New("the load took too long")
	})
}

// inParallel runs some senders at once, and adds up their results.
func inParallel(senders int, send func(*Result) error) (*Result, error) {
	var running sync.WaitGroup
	results := make([]Result, senders)
	errs := make([]error, senders)
	began := time.Now()
	for i := range results {
		running.Go(func() { errs[i] = send(&results[i]) })
	}
	running.Wait()

	total := &Result{Elapsed: time.Since(began)}
	for _, result := range results {
		total.Admitted += result.Admitted
		total.Refused += result.Refused
		total.Failed += result.Failed
		total.latencies = append(total.latencies, result.latencies...)
	}
	slices.Sort(total.latencies)
	return total, errors.Join(errs...)
}
