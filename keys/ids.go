package keys

import (
	"slices"
	"strconv"
)

// idSet is a set of keys' IDs. A million take about 10 MB, a third of what a map would.
// IDs are hashes, so they spread evenly over the buckets.
type idSet struct {
	buckets [1 << 12][]uint64
	count   int
}

// locate returns the number that an ID's digits spell, and its bucket.
func (s *idSet) locate(id string) (number uint64, bucket *[]uint64) {
	number, _ = strconv.ParseUint(id, 16, 64) // An ID is 16 hexadecimal digits.
	return number, &s.buckets[number%uint64(len(s.buckets))]
}

func (s *idSet) has(id string) bool {
	number, bucket := s.locate(id)
	return slices.Contains(*bucket, number)
}

func (s *idSet) add(id string) {
	number, bucket := s.locate(id)
	if !slices.Contains(*bucket, number) {
		*bucket = append(*bucket, number)
		s.count++
	}
}
