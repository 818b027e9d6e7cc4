package wait

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/tidwall/btree"
)

// The bounds of one replica. One caller may use a quarter of each.
const (
	maxWaiters = 10_000
	// maxBodies is in bytes. The last body that is let in may go past it.
	maxBodies     = 128 << 20
	callersToFill = 4
)

// The errors of Enter.
var (
	ErrCrowded = errors.New("too many requests are waiting")
	ErrTooLate = errors.New("the caller's earlier requests take all the room that will come in time")
	ErrClosed  = errors.New("the replica is stopping")
)

// Hall has one replica's waiters. Each has an owner of type T, whom Step calls up.
// A Hall is safe for concurrent use.
type Hall[T any] struct {
	replica uint64
	// posted is signalled when there is an event to send.
	posted chan struct{}

	mu     sync.Mutex
	order  Order
	unsent []event
	places map[uint64]*Place[T]
	// alarms has the places that are not called up, by when each must be looked at.
	alarms *btree.BTreeG[*Place[T]]
	// lines has those in which this replica has waiters, and changed those of them that Step must look at.
	lines   map[string]*ownLine
	changed map[string]bool
	total   load
	loads   map[string]load
	closed  bool
}

// ownLine is this replica's part of a line.
type ownLine struct {
	waiting int
	// needs adds up the needs of each caller's waiters.
	needs map[string]int64
	// asking counts the waiters who have a turn. Turns go one at a time, so that they keep their order.
	asking int
	// freed counts the requests that have ended.
	freed int
}

type load struct{ waiters, bytes int64 }

// Ask is what a request waits for.
type Ask struct {
	Claim
	Need int64
	// MostAhead is the most that the caller's earlier waiters may need, if this one is to be served in time.
	MostAhead int64
	Until     time.Time
}

// Place is a waiter of this replica's.
type Place[T any] struct {
	owner  T
	waiter Waiter
	bytes  int64
	until  time.Time
	// isCalled says that the owner has been called up, and has not answered yet. isAsking says that it was for a turn.
	isCalled, isAsking bool
	// After a turn with no room, the next comes at retry, or when a line's freed has passed this one.
	retry time.Time
	freed int
	// pause is the latest time between two turns.
	pause time.Duration
}

func (p *Place[T]) alarm() time.Time {
	if p.retry.IsZero() || p.until.Before(p.retry) {
		return p.until
	}
	return p.retry
}

// NewHall returns an empty hall.
func NewHall[T any]() *Hall[T] {
	byAlarm := func(a, b *Place[T]) bool {
		return cmp.Or(a.alarm().Compare(b.alarm()), byAge(&a.waiter, &b.waiter)) < 0
	}
	return &Hall[T]{
		replica: rand.Uint64() | 1,
		posted:  make(chan struct{}, 1),
		places:  map[uint64]*Place[T]{},
		alarms:  btree.NewBTreeGOptions(byAlarm, btree.Options{NoLocks: true}),
		lines:   map[string]*ownLine{},
		changed: map[string]bool{},
		loads:   map[string]load{},
	}
}

// HasLine reports whether anybody is known to wait for a counter.
func (h *Hall[T]) HasLine(name string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.hasLineLocked(name)
}

func (h *Hall[T]) hasLineLocked(name string) bool {
	return h.lines[name] != nil || h.order.lines[name] != nil
}

// Enter puts a request with a body of some bytes in line. Its place must be left.
// ahead is what the caller's earlier waiters need.
func (h *Hall[T]) Enter(owner T, ask Ask, bytes int64, since time.Time) (p *Place[T], ahead int64, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	own := h.loads[ask.Caller]
	ahead = h.needsAheadLocked(ask.Claim)
	switch {
	case h.closed:
		return nil, ahead, ErrClosed
	case ahead > ask.MostAhead:
		return nil, ahead, ErrTooLate
	case h.total.waiters >= maxWaiters, own.waiters >= maxWaiters/callersToFill:
		return nil, ahead, ErrCrowded
	case bytes > 0 && (h.total.bytes >= maxBodies || own.bytes >= maxBodies/callersToFill):
		return nil, ahead, ErrCrowded
	}
	p = &Place[T]{owner: owner, bytes: bytes, waiter: Waiter{ID: rand.Uint64() | 1, Replica: h.replica, Since: since.UnixNano()}}
	h.places[p.waiter.ID] = p
	h.addLoadLocked(ask.Caller, load{1, bytes})
	h.lineUpLocked(p, ask)
	return p, ahead, nil
}

func (h *Hall[T]) needsAheadLocked(claim Claim) int64 {
	var needs int64
	l := h.lines[claim.Line]
	if l != nil {
		needs = l.needs[claim.Caller]
	}
	for _, w := range h.order.waitersOf(claim) {
		if w.Replica != h.replica {
			needs += w.Need
		}
	}
	return needs
}

func (h *Hall[T]) addLoadLocked(caller string, more load) {
	h.total = load{h.total.waiters + more.waiters, h.total.bytes + more.bytes}
	own := h.loads[caller]
	h.loads[caller] = load{own.waiters + more.waiters, own.bytes + more.bytes}
	if h.loads[caller].waiters == 0 {
		delete(h.loads, caller)
	}
}

// lineUpLocked adds a place to a line.
func (h *Hall[T]) lineUpLocked(p *Place[T], ask Ask) {
	p.waiter.Claim = ask.Claim
	p.waiter.Need = ask.Need
	p.until = ask.Until
	p.retry = time.Time{}
	p.pause = 0
	l := h.lines[ask.Line]
	if l == nil {
		l = &ownLine{needs: map[string]int64{}}
		h.lines[ask.Line] = l
	}
	l.waiting++
	l.needs[ask.Caller] += ask.Need
	h.alarms.Set(p)
	h.postLocked(event{Joined: new(p.waiter)})
}

// stepOutLocked takes a place out of its line on this replica.
func (h *Hall[T]) stepOutLocked(p *Place[T]) {
	h.answerLocked(p)
	h.alarms.Delete(p)
	l := h.lines[p.waiter.Line]
	l.waiting--
	l.needs[p.waiter.Caller] -= p.waiter.Need
	if l.needs[p.waiter.Caller] == 0 {
		delete(l.needs, p.waiter.Caller)
	}
	if l.waiting == 0 {
		delete(h.lines, p.waiter.Line)
		delete(h.changed, p.waiter.Line)
	}
}

// Move puts a waiter in another line. It keeps its age. The only error is ErrClosed.
func (h *Hall[T]) Move(p *Place[T], ask Ask) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		return ErrClosed
	}
	h.stepOutLocked(p)
	h.lineUpLocked(p, ask)
	return nil
}

// Leave gives a place up. Only its first call counts.
func (h *Hall[T]) Leave(p *Place[T]) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.places[p.waiter.ID] == nil {
		return
	}
	h.stepOutLocked(p)
	delete(h.places, p.waiter.ID)
	h.addLoadLocked(p.waiter.Caller, load{-1, -p.bytes})
	h.postLocked(event{Left: p.waiter.ID})
}

// Close turns all waiters away, and lets no more in.
func (h *Hall[T]) Close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.closed = true
	h.Wake()
}
