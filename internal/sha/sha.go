// Package sha is SHA-256 for the path of every request. Once a profile-guided
// build inlines sha256.Sum256, each call of that allocates three times.
package sha

import (
	"crypto/sha256"
	"hash"
	"sync"
	"unsafe"
)

type hasher struct {
	hash.Hash
	sum [sha256.Size]byte
}

var hashers = sync.Pool{New: func() any { return &hasher{Hash: sha256.New()} }}

// Of returns the SHA-256 of some bytes.
func Of(data []byte) [sha256.Size]byte {
	h := hashers.Get().(*hasher)
	h.Reset()
	h.Write(data)
	sum := [sha256.Size]byte(h.Sum(h.sum[:0]))
	hashers.Put(h)
	return sum
}

// OfText returns the SHA-256 of a string, without copying it.
func OfText(text string) [sha256.Size]byte {
	return Of(unsafe.Slice(unsafe.StringData(text), len(text)))
}
