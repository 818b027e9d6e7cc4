package breaker

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestBreakerOpensTriesOneAtATimeAndCloses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		down := errors.New("down")
		var changes []error
		b := Breaker{OnChange: func(cause error) { changes = append(changes, cause) }}
		expect := func(wantTrial bool, want error) {
			t.Helper()
			trial, err := b.Allow()
			if trial != wantTrial || !errors.Is(err, want) {
				t.Fatalf("Allow = %v, %v; want %v, %v", trial, err, wantTrial, want)
			}
		}
		for _, result := range []error{down, down, nil, down, down, down} {
			expect(false, nil)
			b.Report(result)
		}
		for _, result := range []error{down, nil} {
			expect(false, down)
			time.Sleep(Pause)
			expect(true, nil)
			time.Sleep(time.Minute)
			expect(false, down)
			b.Report(result)
			b.EndTrial()
		}
		expect(false, nil)
		if !slices.Equal(changes, []error{down, nil}) {
			t.Errorf("changes: %v", changes)
		}
	})
}
