package gctune

import "testing"

func TestGarbageIsRoomyForASmallHeapAndModestForALargeOne(t *testing.T) {
	for _, c := range []struct {
		liveMiB, stacksMiB, limitMiB int64
		percent                      int
	}{{0, 1, 208, 1600}, {7, 1, 208, 800}, {50, 0, 208, 200}, {100, 60, 224, 40}, {1000, 0, 1500, 50}} {
		if percent, limit := settings(c.liveMiB<<20, c.stacksMiB<<20); percent != c.percent || limit != c.limitMiB<<20 {
			t.Errorf("%+v: GOGC %d, limit %d MiB", c, percent, limit>>20)
		}
	}
}
