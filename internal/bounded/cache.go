// Package bounded keeps a bounded number of values in memory.
package bounded

import "github.com/maypok86/otter/v2"

// Cache keeps the values that are used most, and is safe for concurrent use.
//
// It is an interface to keep builds quick. The compiler builds otter's generic
// code again in each package that can reach its types, even through a private field.
type Cache[K comparable, V any] interface {
	GetIfPresent(key K) (value V, found bool)
	Set(key K, value V) (V, bool)
	Invalidate(key K) (V, bool)
	InvalidateAll()
}

// NewCache returns a cache for up to size values. Inlining it would undo what the interface is for.
//
//go:noinline
func NewCache[K comparable, V any](size int) Cache[K, V] {
	return otter.Must(&otter.Options[K, V]{MaximumSize: size})
}
