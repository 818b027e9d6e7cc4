package gate

import (
	"math"
	"time"

	"github.com/plangate/plangate/store"
)

// slotGrace is how long a followed request waits for a slot where the policy has no
// wait. A client has the end of its response before the follower knows of it, so
// its next request can overtake the settlement.
const slotGrace = 50 * time.Millisecond

// patience is how long a request may wait for room under one of its charges: for
// one of its limits, and for a slot.
func (a *assessment) patience(charge int) (forLimit, forSlot time.Duration) {
	if a.request.MayWait {
		forLimit = a.bill.Items[charge].Wait
	}
	if a.bill.Followed && a.bill.Charges[charge].Terms.Concurrent > 0 {
		return forLimit, max(forLimit, slotGrace)
	}
	return forLimit, forLimit
}

// mayMeetLines reports whether a request may have to wait, or to let waiters go first.
func (a *assessment) mayMeetLines() bool {
	for i := range a.bill.Charges {
		_, forSlot := a.patience(i)
		if forSlot > 0 || a.bill.Items[i].Wait > 0 {
			return !a.request.Peek
		}
	}
	return false
}

// lack is the room that a request must wait for.
type lack struct {
	// charge is the place in the bill of the charge that lacks it.
	charge   int
	patience time.Duration
	// roomIn is when the room is expected, or 0 if nobody knows.
	roomIn time.Duration
	// mayBeSooner says that the end of another request may bring it.
	mayBeSooner bool
}

// lackIn finds what a refused request must wait longest for. It reports false if
// waiting does not help, or not in the time that is left.
func (a *assessment) lackIn(outcome store.Outcome, waited time.Duration) (worst lack, canWait bool) {
	for i := range outcome.Standings {
		found, lacks := a.lackOf(i, &outcome.Standings[i])
		if !lacks {
			continue
		}
		left := found.patience - waited
		if left <= 0 || found.roomIn == store.Never || !found.mayBeSooner && found.roomIn > left {
			return lack{}, false
		}
		if !canWait || found.roomIn > worst.roomIn {
			worst, canWait = found, true
		}
	}
	return worst, canWait
}

// lackOf reports whether a charge has no room. Its patience is 0 if it cannot be waited for.
func (a *assessment) lackOf(charge int, standing *store.Standing) (found lack, lacks bool) {
	terms := a.bill.Charges[charge].Terms
	forLimit, forSlot := a.patience(charge)
	found = lack{charge: charge, patience: forSlot, mayBeSooner: true}
	for j, usage := range standing.Limits {
		if usage.Wait > found.roomIn && !terms.Limits[j].Shadow {
			found.patience = forLimit
			found.roomIn = usage.Wait
			found.mayBeSooner = !usage.Spent
		}
	}
	if standing.Ban > 0 || standing.Backoff > 0 {
		return lack{charge: charge}, true
	}
	return found, found.roomIn > 0 || standing.NoFreeSlot && !terms.ShadowConcurrent
}

// roomWithin is the most room that a charge's limits can have had after some time.
// Where reserves may come back, there is no telling.
func roomWithin(charge *store.Charge, standing *store.Standing, span time.Duration) int64 {
	most := int64(math.MaxInt64)
	for j, usage := range standing.Limits {
		limit := &charge.Terms.Limits[j]
		if charge.Reserve != 0 || charge.Need != charge.Cost || limit.Shadow || limit.Beyond != store.BeyondRefuse {
			continue
		}
		periods := math.Ceil(float64(span) / float64(limit.Period))
		if limit.Window == store.Bucket {
			periods = float64(span) / float64(limit.Period)
		}
		most = min(most, usage.Remaining(limit)+int64(math.Ceil(periods*float64(limit.Count))))
	}
	return most
}

// roomAfter is how many more requests like an admitted one would fit under a charge.
func roomAfter(charge *store.Charge, standing *store.Standing) int {
	room := int64(charge.Terms.Slots() - standing.SlotsInUse)
	for j, usage := range standing.Limits {
		limit := &charge.Terms.Limits[j]
		if !limit.Shadow {
			room = min(room, usage.Remaining(limit)/max(charge.Need, 1))
		}
	}
	return int(max(room, 0))
}

// promiseAway changes an outcome to say that a charge has no room, as what it has
// belongs to those who wait for it. They need so much.
func promiseAway(outcome *store.Outcome, charge *store.Charge, standing *store.Standing, needs int64) {
	outcome.Verdict = store.Limited
	standing.NoFreeSlot = charge.Terms.Concurrent > 0
	for j := range standing.Limits {
		limit, usage := &charge.Terms.Limits[j], &standing.Limits[j]
		lacking := needs + charge.Need - usage.Remaining(limit)
		if limit.Shadow || limit.Beyond != store.BeyondRefuse || standing.NoFreeSlot && lacking <= 0 {
			continue
		}
		periods := min(float64(lacking)/float64(max(limit.Count, 1)), 1)
		usage.Wait = max(usage.Wait, time.Duration(periods*float64(limit.Period)), time.Second)
	}
}
