package server

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

const (
	// minGarbage is the least garbage between collections, in bytes. A small heap
	// would otherwise be collected many times a second.
	minGarbage = 64 << 20
	// roomyHeap is how far a heap may grow to make collections rarer still.
	roomyHeap = 200 << 20
)

// tuneGC trades memory for CPU, within a container's limit. It leaves a GOGC or
// GOMEMLIMIT that the operator set alone.
var tuneGC = sync.OnceFunc(func() {
	if limit, err := memlimit.FromCgroup(); err == nil && os.Getenv("GOMEMLIMIT") == "" {
		// The rest is for the binary and the kernel's socket buffers.
		debug.SetMemoryLimit(int64(limit / 5 * 4))
	}
	if os.Getenv("GOGC") == "" {
		retuneGC(struct{}{})
	}
})

// retuneGC runs again after each collection, as that frees its sentinel.
func retuneGC(struct{}) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(gcPercent(int(live[0].Value.Uint64())))
	runtime.AddCleanup(new([32]byte), retuneGC, struct{}{})
}

// gcPercent allows four times the live heap in garbage while that fits roomyHeap,
// and never less than minGarbage or half of the live heap.
func gcPercent(live int) int {
	// Go takes a heap below 4 MiB to be that large.
	live = max(live, 4<<20)
	return 100 * max(min(4*live, roomyHeap-live), minGarbage, live/2) / live
}
