package bypass

import "runtime"

// decisionStack is about the stack that a decision needs beyond gRPC's own, in bytes.
const decisionStack = 10 << 10

// GrowStack gives the goroutine room for a decision in one step, while its stack
// is still short. Left alone, Go doubles a new goroutine's stack twice on the way
// down, and copying the frames costs a sixth of the call's CPU.
func GrowStack() { enterLargeFrame(false) }

// enterLargeFrame works because Go makes room for a function's whole frame on entry.
// The argument only keeps the compiler from dropping the array, which is never cleared.
//
//go:noinline
func enterLargeFrame(use bool) {
	if use {
		var room [decisionStack]byte
		runtime.KeepAlive(&room)
	}
}
