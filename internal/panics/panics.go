// Package panics keeps a bug in one piece of work from ending the process. Inside
// Envoy, that would end all of its traffic. So each goroutine that reads a file, a
// store or a caller's input runs under one of these functions.
package panics

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"
)

// restartAfter keeps a loop that always panics from filling the log.
const restartAfter = 5 * time.Second

// ErrPanic is in each error that stands for a panic.
var ErrPanic = errors.New("a bug caused a panic; please report this")

// AsError describes what recover returned. Called in the deferred function, it gives the panic's stack.
func AsError(cause any) error { return fmt.Errorf("%w: %v\n%s", ErrPanic, cause, debug.Stack()) }

// Catch returns the error of some work, or its panic as an error with the stack.
func Catch(work func() error) (err error) {
	defer func() {
		cause := recover()
		if cause != nil {
			err = AsError(cause)
		}
	}()
	return work()
}

// CatchWithResult is Catch for work that also has a result. After a panic that is the zero value.
func CatchWithResult[Result any](work func() (Result, error)) (result Result, err error) {
	err = Catch(func() (err error) {
		result, err = work()
		return err
	})
	return result, err
}

// Log runs work whose failure nobody waits for. It logs a panic with log/slog,
// and reports whether there was one.
func Log(work func()) (panicked bool) {
	err := Catch(func() error {
		work()
		return nil
	})
	if err != nil {
		slog.Error("plangate failed", "error", err)
	}
	return err != nil
}

// Restart runs a loop until it returns. After a panic it logs, pauses, and starts
// the loop again, unless ctx has ended.
func Restart(ctx context.Context, loop func(context.Context)) {
	for {
		panicked := Log(func() { loop(ctx) })
		if !panicked {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(restartAfter):
		}
	}
}
