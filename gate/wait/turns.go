package wait

import (
	"cmp"
	"slices"
	"time"
)

// Nothing tells of room that comes when a lease lapses or a limit is raised. So the
// first of a line asks again after a pause, which doubles between these.
const (
	shortestPause = 10 * time.Millisecond
	longestPause  = time.Second
)

// Call is why a waiter is called up. Its owner must answer with Stay, Move or Leave.
type Call uint8

// The calls.
const (
	// YourTurn lets the waiter ask the store.
	YourTurn Call = iota + 1
	// LastTurn does so too, but its time is up.
	LastTurn
	// RanOut is for one whose time is up while others are ahead of it.
	RanOut
	// Closing says that the replica stops.
	Closing
)

// Summons calls up a place's owner.
type Summons[T any] struct {
	Owner T
	Call  Call
}

// Step is for a hall that shares no log. It applies the events so far, and returns
// whom to call up. next is when to step again if nothing else happens, or zero.
func (h *Hall[T]) Step(now time.Time) (summonses []Summons[T], next time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for len(h.unsent) > 0 {
		for _, e := range h.takeUnsentLocked() {
			h.applyLocked(e)
		}
	}
	return h.callUpLocked(now)
}

func (h *Hall[T]) takeUnsentLocked() []event {
	events := h.unsent
	h.unsent = nil
	return events
}

func (h *Hall[T]) callUpLocked(now time.Time) (summonses []Summons[T], next time.Time) {
	summon := func(p *Place[T], call Call) {
		h.alarms.Delete(p)
		if call == YourTurn || call == LastTurn {
			l := h.lines[p.waiter.Line]
			l.asking++
			p.isAsking = true
			p.freed = l.freed
		}
		p.isCalled = true
		summonses = append(summonses, Summons[T]{p.owner, call})
	}
	for p, found := h.alarms.Min(); found && (h.closed || !p.alarm().After(now)); p, found = h.alarms.Min() {
		switch {
		case h.closed:
			summon(p, Closing)
		case p.until.After(now):
			h.alarms.Delete(p)
			p.retry = time.Time{}
			h.alarms.Set(p)
			h.changed[p.waiter.Line] = true
		case h.firstLocked(p.waiter.Line) == p:
			summon(p, LastTurn)
		default:
			summon(p, RanOut)
		}
	}

	var turns []*Place[T]
	for name := range h.changed {
		l, p := h.lines[name], h.firstLocked(name)
		if l.asking == 0 && p != nil && !p.isCalled && (p.retry.IsZero() || l.freed > p.freed) {
			turns = append(turns, p)
		}
	}
	clear(h.changed)
	// A simulation must come out the same each time.
	slices.SortFunc(turns, func(a, b *Place[T]) int { return byAge(&a.waiter, &b.waiter) })
	for _, p := range turns {
		summon(p, YourTurn)
	}

	soonest, found := h.alarms.Min()
	if found {
		next = soonest.alarm()
	}
	return summonses, next
}

// firstLocked returns the first of this replica's waiters whose turn it is in a line, or nil.
func (h *Hall[T]) firstLocked(name string) *Place[T] {
	for _, w := range h.order.Next(name) {
		p := h.places[w.ID]
		if p != nil && p.waiter.Line == name {
			return p
		}
	}
	return nil
}

// answerLocked ends a summons.
func (h *Hall[T]) answerLocked(p *Place[T]) {
	p.isCalled = false
	if p.isAsking {
		p.isAsking = false
		h.lines[p.waiter.Line].asking--
		h.changed[p.waiter.Line] = true
	}
}

// Stay keeps a waiter in line after a turn with no room. roomIn is when that is
// expected, or 0 if nobody knows. mayBeSooner says that the end of a request may bring it.
// The only error is ErrClosed.
func (h *Hall[T]) Stay(p *Place[T], now time.Time, roomIn time.Duration, mayBeSooner bool) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		return ErrClosed
	}
	h.answerLocked(p)
	p.pause = min(max(2*p.pause, shortestPause), longestPause)
	if !mayBeSooner {
		p.pause = longestPause
	}
	p.retry = now.Add(min(cmp.Or(roomIn, p.pause), p.pause))
	h.alarms.Set(p)
	l := h.order.lines[p.waiter.Line]
	if l != nil && l.room > 0 {
		h.postLocked(event{Full: p.waiter.Line})
	}
	h.Wake()
	return nil
}

// Serve counts an admitted request in a line, if there is one, and returns what it
// has counted. cost is exact if it is final, and else is used only until a request
// has ended. room is how many more such requests would fit.
func (h *Hall[T]) Serve(claim Claim, cost float64, isFinal bool, room int) float64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.hasLineLocked(claim.Line) {
		return 0
	}
	if !isFinal {
		cost = cmp.Or(h.order.ExpectedCost(claim), cost)
	}
	h.postLocked(event{Served: &service{Claim: claim, Expected: cost, Room: room}})
	return cost
}

// End tells a line that a request has ended, and what amount it came to. That may
// have made room. The turn may be nil.
func (h *Hall[T]) End(line string, turn *Turn, amount int64, now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.hasLineLocked(line) {
		return
	}
	ended := &service{Claim: Claim{Line: line}}
	if turn != nil {
		ended = &service{Claim: turn.Claim, Expected: turn.Expected, Cost: float64(amount)}
	}
	if turn != nil && turn.Began != 0 {
		ended.Cost = float64(max(now.UnixMilli()-turn.Began, 1))
	}
	h.postLocked(event{Ended: ended})
}
