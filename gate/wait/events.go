package wait

import (
	"math"

	"github.com/plangate/plangate/plans/parsed"
)

// event is one change to the order. It has one field set.
type event struct {
	Joined *Waiter `json:"joined,omitempty"`
	Left   uint64  `json:"left,omitempty"`
	// Served is a request that was admitted, and Ended one that has been settled.
	Served *service `json:"served,omitempty"`
	Ended  *service `json:"ended,omitempty"`
	// Full names a line whose counter was found to have no room.
	Full string `json:"full,omitempty"`
	// Gone is a replica that has fallen silent. Its waiters leave.
	Gone uint64 `json:"gone,omitempty"`
	// Restart empties the order, and every replica's waiters join again. That brings
	// in a replica which has not seen the log so far.
	Restart bool `json:"restart,omitempty"`
}

type service struct {
	Claim
	Expected float64 `json:"expected,omitempty"`
	Cost     float64 `json:"cost,omitempty"`
	Room     int     `json:"room,omitempty"`
}

// Turn is what an admitted request must tell of itself when it ends. It travels in the ticket.
type Turn struct {
	Claim
	// Expected is the cost that the line has counted for it.
	Expected float64 `json:"expected,omitempty"`
	// Began is when it took its slot, in Unix milliseconds. Its cost is then the
	// time for which it holds that. It is 0 where the cost is the settled amount.
	Began int64 `json:"began,omitempty"`
}

// IsValid reports whether a turn from a ticket is safe to work with.
func (t *Turn) IsValid() bool {
	return t.Weight >= parsed.MinWeight && t.Weight <= parsed.MaxWeight && t.Expected >= 0 && t.Expected <= math.MaxInt64
}

// applyLocked changes the order, and notes the lines in which that may give somebody a turn.
func (h *Hall[T]) applyLocked(e event) {
	switch {
	case e.Joined != nil:
		h.changedLocked(h.order.Leave(e.Joined.ID))
		h.order.Join(*e.Joined)
		h.changedLocked(e.Joined.Line)
	case e.Left != 0:
		h.changedLocked(h.order.Leave(e.Left))
	case e.Served != nil:
		h.order.Serve(e.Served.Claim, e.Served.Expected, e.Served.Room)
		h.changedLocked(e.Served.Line)
	case e.Ended != nil:
		if e.Ended.Weight > 0 {
			h.order.Correct(e.Ended.Claim, e.Ended.Expected, e.Ended.Cost)
		}
		h.freedLocked(e.Ended.Line)
	case e.Full != "":
		h.order.Fill(e.Full)
	case e.Gone != 0:
		for id, w := range h.order.waiters {
			if w.Replica == e.Gone {
				h.changedLocked(h.order.Leave(id))
			}
		}
		if e.Gone == h.replica {
			h.rejoinLocked()
		}
	case e.Restart:
		h.order = Order{}
		h.rejoinLocked()
	}
}

func (h *Hall[T]) changedLocked(name string) {
	if h.lines[name] != nil {
		h.changed[name] = true
	}
}

func (h *Hall[T]) freedLocked(name string) {
	l := h.lines[name]
	if l != nil {
		l.freed++
		h.changed[name] = true
	}
}

func (h *Hall[T]) rejoinLocked() {
	for _, p := range h.places {
		h.postLocked(event{Joined: new(p.waiter)})
	}
}

// postLocked has an event added to the log.
func (h *Hall[T]) postLocked(e event) {
	h.unsent = append(h.unsent, e)
	h.Wake()
}

// Wake has the hall's Runner take a step.
func (h *Hall[T]) Wake() {
	select {
	case h.posted <- struct{}{}:
	default:
	}
}
