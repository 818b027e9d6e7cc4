package memstore

import (
	"sync"
	"time"

	"github.com/plangate/plangate/store"
)

const (
	// itemOverhead is an item's struct and its share of the map, in bytes.
	itemOverhead = 150
	// sweepEvery spaces the scans of a shard for expired records.
	sweepEvery = 10 * time.Second
)

// shard is a map of records. Its methods need mu.
type shard struct {
	mu    sync.Mutex
	items map[string]*item
	// rings has one for each class, by its number.
	rings    [store.Pinned + 1]ring
	maxBytes int
	swept    time.Time
}

type item struct {
	key          store.Key
	data         []byte
	expires      int64 // Unix milliseconds
	newer, older *item
}

func (it *item) size() int { return itemOverhead + len(it.key.Name) + len(it.data) }

func (s *shard) init(maxBytes int) {
	s.items, s.maxBytes = map[string]*item{}, maxBytes
	for i := range s.rings {
		head := &s.rings[i].head
		head.newer, head.older = head, head
	}
}

// get counts as a use, so a caller who is being refused is the last to be evicted.
func (s *shard) get(key store.Key) []byte {
	it := s.items[key.Name]
	if it == nil {
		return nil
	}
	s.rings[it.key.Class].unlink(it)
	s.rings[it.key.Class].link(it)
	return it.data
}

func (s *shard) put(key store.Key, data []byte, expires int64) {
	it := s.items[key.Name]
	if it == nil {
		it = &item{key: key}
		s.items[key.Name] = it
	} else {
		s.rings[it.key.Class].unlink(it)
	}
	if data == nil {
		delete(s.items, key.Name)
		return
	}
	it.data, it.expires = data, expires
	r := &s.rings[it.key.Class]
	for it.key.Class != store.Pinned && r.bytes > 0 && r.bytes+it.size() > s.maxBytes {
		s.remove(r.oldest())
	}
	r.link(it)
}

func (s *shard) sweep(now time.Time) {
	if now.Sub(s.swept) < sweepEvery {
		return
	}
	s.swept = now
	for _, it := range s.items {
		if it.expires <= now.UnixMilli() {
			s.remove(it)
		}
	}
}

func (s *shard) remove(it *item) {
	s.rings[it.key.Class].unlink(it)
	delete(s.items, it.key.Name)
}

// ring orders items by their last use. Its head stands between the newest and the oldest.
type ring struct {
	head  item
	bytes int
}

func (r *ring) oldest() *item { return r.head.newer }

func (r *ring) link(it *item) {
	it.newer, it.older = &r.head, r.head.older
	it.newer.older, it.older.newer = it, it
	r.bytes += it.size()
}

func (r *ring) unlink(it *item) {
	it.newer.older, it.older.newer = it.older, it.newer
	r.bytes -= it.size()
}
