package bypass

import "unsafe"

// String is string(b) without the copy. Nobody may change b afterwards.
func String(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// Bytes is []byte(s) without the copy. Nobody may change the result.
func Bytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
