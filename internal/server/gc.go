package server

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// gcHeadroom is the least garbage between collections, in bytes. A small heap
// would otherwise be collected many times a second.
const gcHeadroom = 64 << 20

// tuneGC lets the heap grow by gcHeadroom or by half of itself, whichever is
// more. It leaves a GOGC that the operator set alone.
var tuneGC = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" {
		retuneGC(struct{}{})
	}
})

// retuneGC runs again after each collection, as that frees its sentinel.
func retuneGC(struct{}) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	// Go takes a heap below 4 MiB to be that large.
	debug.SetGCPercent(int(max(100*gcHeadroom/max(live[0].Value.Uint64(), 4<<20), 50)))
	runtime.AddCleanup(new([32]byte), retuneGC, struct{}{})
}
