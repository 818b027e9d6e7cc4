package descriptors

import (
	"hash/maphash"
	"slices"
	"sync/atomic"

	"github.com/plangate/plangate/store"
)

// canJoin reports whether two charges can be made as one, which Redis does at a
// fraction of the cost.
func canJoin(a, b *store.Charge) bool {
	if a.Cost != b.Cost || a.Need != b.Need || a.Record != b.Record {
		return false
	}
	return len(a.Terms.Limits)+len(b.Terms.Limits) <= store.MaxLimits
}

// joiner keeps recent joined terms, so that they are not built and encoded again for
// each request. Its memory is fixed: a pair replaces whichever other one hashed to its place.
type joiner [4096]atomic.Pointer[joinedTerms]

type joinedTerms struct {
	parts [2]*store.Terms
	terms store.Terms
}

var joinSeed = maphash.MakeSeed()

// join returns terms with the limits of a, and then those of b.
func (j *joiner) join(a, b *store.Terms) *store.Terms {
	parts := [2]*store.Terms{a, b}
	place := &j[maphash.Comparable(joinSeed, parts)%uint64(len(j))]
	joined := place.Load()
	if joined == nil || joined.parts != parts {
		joined = &joinedTerms{parts: parts, terms: store.Terms{Limits: slices.Concat(a.Limits, b.Limits)}}
		place.Store(joined)
	}
	return &joined.terms
}
