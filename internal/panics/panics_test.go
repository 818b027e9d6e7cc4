package panics

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestCatchGivesAPanicAsAnErrorWithItsStack(t *testing.T) {
	err := Catch(func() error { panic("a bug") })
	if !errors.Is(err, ErrPanic) || !strings.Contains(err.Error(), "a bug") || !strings.Contains(err.Error(), t.Name()) {
		t.Errorf("a panic gave %v", err)
	}
	err = Catch(func() error { return io.EOF })
	if !errors.Is(err, io.EOF) || errors.Is(err, ErrPanic) {
		t.Errorf("a failure gave %v", err)
	}
}

func TestALoopIsRestartedUntilItReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		runs := 0
		Restart(t.Context(), func(context.Context) {
			runs++
			if runs < 3 {
				panic("a bug")
			}
		})
		if runs != 3 || time.Since(began) != 2*restartAfter {
			t.Errorf("%d runs in %v", runs, time.Since(began))
		}
	})
}

func TestALoopIsNotRestartedOnceItsContextHasEnded(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	runs := 0
	Restart(ctx, func(context.Context) {
		runs++
		cancel()
		panic("a bug")
	})
	if runs != 1 {
		t.Errorf("%d runs", runs)
	}
}
