package inline

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestRoomForBodiesIsBoundedForEachCallerAndForAll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b buffers
		// A caller's share is 20.
		expect := func(caller string, size int64, want bool) room {
			t.Helper()
			reserved, found := b.reserve(t.Context(), room{caller: caller, size: size, bound: 80})
			if found != want {
				t.Fatalf("room of %d for %s: %v, want %v", size, caller, found, want)
			}
			return reserved
		}
		first := expect("a", 10, true)
		expect("a", 10, true)
		expect("a", 1, false)
		expect("b", 50, true) // One body always fits a caller's share.
		expect("c", 11, false)
		expect("c", 10, true)
		expect("d", 0, true)

		time.AfterFunc(roomWait/2, func() { b.release(first) })
		expect("d", 10, true)
	})
}
