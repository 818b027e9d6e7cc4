//go:build !linux

package watch

// hasWriter cannot tell outside Linux.
func hasWriter(string) bool { return false }
