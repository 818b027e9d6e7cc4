package memstore

import (
	"sync"
	"time"

	"github.com/tidwall/btree"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/internal/uses"
	"github.com/plangate/plangate/store/ledger"
)

const (
	// itemOverhead is an item's struct and its share of the map, in bytes.
	itemOverhead = 150
	// memberOverhead is a set member's share of its tree.
	memberOverhead = 32
	// sweepEvery spaces the scans of a shard for expired records.
	sweepEvery = 10 * time.Second
	// accountShare is the part of MaxBytes that one account's own values may fill.
	accountShare = 8
)

// shard is a map of records. Its methods need mu.
type shard struct {
	mu    sync.Mutex
	items map[string]*item
	// sets has those of the records that have members.
	sets  map[string]*btree.Set[string]
	index *index

	// A record that may be evicted is in one of these rings. A flood fills one ring,
	// and so evicts nothing from the others.
	anyone, banned ring
	accounts       map[string]*ring
	maxBytes       int

	// now is the time of the call that has the lock, in Unix milliseconds.
	now   int64
	swept time.Time
}

type item struct {
	name    string
	data    []byte
	expires int64 // Unix milliseconds
	// ring is nil for a record that is never evicted.
	ring         *ring
	newer, older *item
	setBytes     int32
	class        store.Class
	// banned says that the index lists the record as banned.
	banned bool
}

func (it *item) size() int { return itemOverhead + len(it.name) + len(it.data) + int(it.setBytes) }

func (s *shard) init(maxBytes int, index *index) {
	s.items = map[string]*item{}
	s.sets = map[string]*btree.Set[string]{}
	s.accounts = map[string]*ring{}
	s.index = index
	s.maxBytes = maxBytes
	s.anyone.init(maxBytes / shardCount)
	s.banned.init(maxBytes / shardCount)
}

// get counts as a use, so a caller who is being refused is the last to be evicted.
func (s *shard) get(name string) []byte {
	it := s.items[name]
	if it == nil {
		return nil
	}
	it.ring.unlink(it)
	it.ring.link(it)
	return it.data
}

func (s *shard) put(key store.Key, data []byte, expires int64) {
	it := s.items[key.Name]
	if data == nil {
		if it != nil {
			s.remove(it)
		}
		return
	}
	if it == nil {
		it = &item{name: key.Name, class: key.Class}
		s.items[key.Name] = it
		if it.class != store.ByAnyone {
			s.index.set(&s.index.names, it.name, true)
		}
	}
	it.ring.unlink(it)
	it.data = data
	it.expires = expires
	s.file(it)
}

// file puts an item that is in no ring into the one for its class and its bans,
// and evicts from that ring until it fits.
func (s *shard) file(it *item) {
	earned, given := ledger.BanEnds(it.data)
	banned := max(earned, given) > s.now
	if banned != it.banned {
		it.banned = banned
		s.index.set(&s.index.bans, it.name, banned)
	}
	switch {
	case it.class == store.Pinned || given > s.now:
		it.ring = nil
		return
	case it.class == store.ByAccount && !uses.MayDrop(it.data, time.UnixMilli(s.now)):
		it.ring = nil
		return
	case banned:
		it.ring = &s.banned
	case it.class == store.ByAccount:
		it.ring = s.accountRing(store.Owner(it.name))
	default:
		it.ring = &s.anyone
	}
	for it.ring.bytes > 0 && it.ring.bytes+it.size() > it.ring.maxBytes {
		s.remove(it.ring.oldest())
	}
	it.ring.link(it)
}

func (s *shard) accountRing(owner string) *ring {
	r := s.accounts[owner]
	if r == nil {
		r = new(ring)
		r.init(s.maxBytes / accountShare)
		s.accounts[owner] = r
	}
	return r
}

func (s *shard) changeMembers(name string, remove, add []string) {
	it := s.items[name]
	if it == nil {
		return
	}
	set := s.sets[name]
	if set == nil {
		set = new(btree.Set[string])
		s.sets[name] = set
	}
	it.ring.unlink(it)
	for _, member := range remove {
		set.Delete(member)
		it.setBytes -= int32(memberOverhead + len(member))
	}
	for _, member := range add {
		set.Insert(member)
		it.setBytes += int32(memberOverhead + len(member))
	}
	it.ring.link(it)
	if set.Len() == 0 {
		delete(s.sets, name)
	}
}

// advance sets the shard's time. Now and then it drops what has expired.
func (s *shard) advance(now time.Time) {
	s.now = now.UnixMilli()
	if now.Sub(s.swept) < sweepEvery {
		return
	}
	s.swept = now
	for _, it := range s.items {
		if it.expires <= s.now {
			s.remove(it)
			continue
		}
		if it.banned && ledger.BannedUntil(it.data) <= s.now {
			it.ring.unlink(it)
			s.file(it)
		}
	}
	for owner, r := range s.accounts {
		if r.bytes == 0 {
			delete(s.accounts, owner)
		}
	}
}

func (s *shard) remove(it *item) {
	it.ring.unlink(it)
	delete(s.items, it.name)
	delete(s.sets, it.name)
	if it.class != store.ByAnyone {
		s.index.set(&s.index.names, it.name, false)
	}
	if it.banned {
		s.index.set(&s.index.bans, it.name, false)
	}
}

// ring orders items by their last use. Its head stands between the newest and the
// oldest. A nil ring holds nothing.
type ring struct {
	head            item
	bytes, maxBytes int
}

func (r *ring) init(maxBytes int) {
	r.maxBytes = maxBytes
	r.head.newer, r.head.older = &r.head, &r.head
}

func (r *ring) oldest() *item { return r.head.newer }

func (r *ring) link(it *item) {
	if r == nil {
		return
	}
	it.newer, it.older = &r.head, r.head.older
	it.newer.older, it.older.newer = it, it
	r.bytes += it.size()
}

func (r *ring) unlink(it *item) {
	if r == nil {
		return
	}
	it.newer.older, it.older.newer = it.older, it.newer
	r.bytes -= it.size()
}
