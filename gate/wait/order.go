// Package wait lets requests wait for room, and says whose turn it is.
//
// Each counter that lacks room has a line. One caller's waiters go in order. Between
// callers, the next is the one who has been served the least for their weight.
//
// Replicas agree on that without a leader: each adds its events to one log in the
// store, and each applies that log to an Order of its own. A turn is only leave to
// ask the store, so no limit depends on their agreeing.
package wait

import (
	"cmp"
	"math"
	"slices"
)

// Waiter is a request in a line, as every replica knows it.
type Waiter struct {
	ID      uint64 `json:"id"`
	Replica uint64 `json:"replica"`
	// Since is when it began to wait, in Unix nanoseconds on its replica's clock.
	Since int64 `json:"since"`
	Claim
	// Need is the room that it needs.
	Need int64 `json:"need"`
}

// Claim is a caller's part in a line.
type Claim struct {
	// Line is the name of the counter's record, and Name that of its plan or rule.
	Line   string  `json:"line"`
	Name   string  `json:"name,omitempty"`
	Caller string  `json:"caller,omitempty"`
	Weight float64 `json:"weight,omitempty"`
}

// Order is the lines of all replicas. It is plain arithmetic: orders that are told
// of the same changes are the same. The zero value is empty.
type Order struct {
	lines   map[string]*line
	waiters map[uint64]*Waiter
}

// A line exists while somebody waits in it.
type line struct {
	callers map[string]*caller
	waiting int
	// room is how many more requests fitted after the latest that was served.
	room int
	// usualCost is that of the latest request that ended, or 0.
	usualCost float64
}

type caller struct {
	// served is the cost of what the caller has had, divided by their weight. Only
	// its difference from that of others means anything.
	served    float64
	usualCost float64
	// waiters are oldest first.
	waiters []*Waiter
}

func byAge(a, b *Waiter) int { return cmp.Or(cmp.Compare(a.Since, b.Since), cmp.Compare(a.ID, b.ID)) }

// Join puts a waiter in its line, and takes it out of any other.
func (o *Order) Join(w Waiter) {
	o.Leave(w.ID)
	if o.lines == nil {
		o.lines = map[string]*line{}
		o.waiters = map[uint64]*Waiter{}
	}
	l := o.lines[w.Line]
	if l == nil {
		l = &line{callers: map[string]*caller{}}
		o.lines[w.Line] = l
	}
	c := l.caller(w.Claim)
	place, _ := slices.BinarySearchFunc(c.waiters, &w, byAge)
	c.waiters = slices.Insert(c.waiters, place, &w)
	l.waiting++
	o.waiters[w.ID] = &w
}

// caller finds a caller, or adds them. One who is not waiting stands at most one
// request ahead of those who are: so they are next, but have saved up nothing.
func (l *line) caller(claim Claim) *caller {
	c := l.callers[claim.Caller]
	if c != nil && len(c.waiters) > 0 {
		return c
	}
	front := l.leastServed() - l.usualCost/claim.Weight
	for name, other := range l.callers {
		if len(other.waiters) == 0 && other.served < front && other != c {
			delete(l.callers, name)
		}
	}
	if c == nil {
		c = &caller{served: front}
		l.callers[claim.Caller] = c
	}
	c.served = max(c.served, front)
	return c
}

// leastServed is that of the callers who wait, or 0 in a new line.
func (l *line) leastServed() float64 {
	if l.waiting == 0 {
		return 0
	}
	least := math.Inf(1)
	for _, c := range l.callers {
		if len(c.waiters) > 0 {
			least = min(least, c.served)
		}
	}
	return least
}

// Leave takes a waiter out. It returns the name of its line, or "" if it was in none.
func (o *Order) Leave(id uint64) string {
	w := o.waiters[id]
	if w == nil {
		return ""
	}
	delete(o.waiters, id)
	l := o.lines[w.Line]
	c := l.callers[w.Caller]
	place, _ := slices.BinarySearchFunc(c.waiters, w, byAge)
	c.waiters = slices.Delete(c.waiters, place, place+1)
	l.waiting--
	if l.waiting == 0 {
		delete(o.lines, w.Line)
	}
	return w.Line
}

// Serve counts what an admitted request costs, or is expected to. room is how many more would fit.
func (o *Order) Serve(claim Claim, cost float64, room int) {
	l := o.lines[claim.Line]
	if l != nil {
		l.caller(claim).served += cost / claim.Weight
		l.room = room
	}
}

// Correct replaces what a request was expected to cost by what it did.
func (o *Order) Correct(claim Claim, expected, cost float64) {
	l := o.lines[claim.Line]
	if l == nil {
		return
	}
	c := l.caller(claim)
	c.served += (cost - expected) / claim.Weight
	c.usualCost = cost
	l.usualCost = cost
}

// Fill notes that a line's counter has no room.
func (o *Order) Fill(name string) {
	l := o.lines[name]
	if l != nil {
		l.room = 0
	}
}

// ExpectedCost is that of the caller's latest request, or else of anyone's, or else 0.
func (o *Order) ExpectedCost(claim Claim) float64 {
	l := o.lines[claim.Line]
	if l == nil {
		return 0
	}
	return l.expectedCost(l.callers[claim.Caller])
}

func (l *line) expectedCost(c *caller) float64 {
	if c == nil {
		return l.usualCost
	}
	return cmp.Or(c.usualCost, l.usualCost)
}

// maxAtOnce is the most waiters of a line who may ask the store at the same time.
const maxAtOnce = 16

// Next lists the waiters whose turn it is, in order: the first of a line, or as many
// as there is known to be room for. So a large request keeps small ones from passing it.
func (o *Order) Next(name string) []*Waiter {
	l := o.lines[name]
	if l == nil {
		return nil
	}
	next := make([]*Waiter, min(max(l.room, 1), l.waiting, maxAtOnce))
	taken := map[*caller]int{}
	for i := range next {
		var first *caller
		var least float64
		for _, c := range l.callers {
			if taken[c] == len(c.waiters) {
				continue
			}
			w := c.waiters[taken[c]]
			served := c.served + float64(taken[c])*cmp.Or(l.expectedCost(c), float64(w.Need))/w.Weight
			if first == nil || served < least || served == least && winsTie(c, first) {
				first, least, next[i] = c, served, w
			}
		}
		taken[first]++
	}
	return next
}

// winsTie breaks a tie in favour of the caller with the shorter backlog, and then of the older waiter.
func winsTie(a, b *caller) bool {
	return cmp.Or(cmp.Compare(len(a.waiters), len(b.waiters)), byAge(a.waiters[0], b.waiters[0])) < 0
}

// waitersOf lists a caller's waiters in a line.
func (o *Order) waitersOf(claim Claim) []*Waiter {
	l := o.lines[claim.Line]
	if l == nil || l.callers[claim.Caller] == nil {
		return nil
	}
	return l.callers[claim.Caller].waiters
}
