// Package bypass has all that goes around Go's runtime for speed. Nothing in it
// changes a result, so each use can be replaced by the ordinary call.
//
// Wrap reads and writes sockets without telling the scheduler. Go's sockets never
// block. But a write to a nearby peer takes so long that the runtime hands the
// thread's other work to a new thread, and each ordinary system call makes the
// runtime's monitor poll every 20 µs. Together that costs a tenth of the decisions
// a second.
//
// GrowStack grows a goroutine's stack ahead of need. String and Bytes convert
// without a copy.
package bypass
