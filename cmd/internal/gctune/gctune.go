// Package gctune sets how often Go's collector runs in a server.
package gctune

import (
	"math"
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
	// roomyHeap is how far heap and stacks may grow to make collections rarer still.
	roomyHeap = 160 << 20
	// usualMemory is the soft limit of a process whose data fits well within it.
	usualMemory = 208 << 20
)

// Start trades memory for CPU, within a container's limit. It does nothing if
// the operator set GOGC or GOMEMLIMIT.
func Start() { started.Do(start) }

var started sync.Once

func start() {
	if os.Getenv("GOGC")+os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	ceiling := int64(math.MaxInt64)
	container, err := memlimit.FromCgroup()
	if err == nil {
		// The rest is for the binary and the kernel's socket buffers.
		ceiling = int64(container / 5 * 4)
	}
	retune(ceiling)
}

// retune fits the settings to the live heap. It runs again after each collection,
// as the cleanup of a small object that nothing refers to.
func retune(ceiling int64) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	metrics.Read(samples)
	percent, limit := settings(int64(samples[0].Value.Uint64()), int64(samples[1].Value.Uint64()))
	debug.SetMemoryLimit(min(limit, ceiling))
	debug.SetGCPercent(percent)
	runtime.AddCleanup(new([32]byte), retune, ceiling)
}

// settings allows twice the live heap in garbage while that fits roomyHeap, and
// never less than minGarbage or half of the live heap. The percentage applies to
// whatever is live at the next collection, so the limit guards against a burst.
func settings(live, stacks int64) (percent int, limit int64) {
	garbage := max(min(2*live, roomyHeap-live-stacks), minGarbage, live/2)
	// Go takes its percentage of the stacks too, and of at least 4 MiB.
	percent = int(100 * garbage / max(live+stacks, 4<<20))
	limit = max(usualMemory, live+garbage+stacks)
	return percent, limit
}
