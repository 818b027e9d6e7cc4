package server

import "testing"

func TestGarbageIsRoomyForASmallHeapAndModestForALargeOne(t *testing.T) {
	for liveMiB, want := range map[int]int{0: 1600, 8: 800, 25: 400, 100: 100, 160: 50, 1000: 50} {
		if got := gcPercent(liveMiB << 20); got != want {
			t.Errorf("%d MiB live: GOGC %d, want %d", liveMiB, got, want)
		}
	}
}
