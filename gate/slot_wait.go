package gate

import (
	"context"
	"slices"
	"time"

	"github.com/plangate/plangate/store"
)

const (
	// slotWait is long enough for a follower to free the slot of a request that has just ended.
	slotWait = 10 * time.Millisecond
	// maxWaitingForSlots bounds what a flood of refused requests adds to the store's load.
	maxWaitingForSlots = 32
)

// decideInStore asks the store. If a followed request lacks nothing but a slot, it
// waits a moment and asks once more. A client has the end of its response before
// the follower knows of it, so its next request can overtake the settlement.
func (g *Gate) decideInStore(ctx context.Context, txn store.Txn, followed bool) (store.Outcome, error) {
	outcome, err := g.store.Decide(ctx, txn)
	if err != nil || !followed || txn.Op == store.OpPeek || !lacksOnlyASlot(outcome) {
		return outcome, err
	}
	waiting := g.waitingForSlots.Add(1)
	defer g.waitingForSlots.Add(-1)
	if waiting > maxWaitingForSlots {
		return outcome, nil
	}
	select {
	case <-time.After(slotWait):
		return g.store.Decide(ctx, txn)
	case <-ctx.Done():
		return outcome, nil
	}
}

// lacksOnlyASlot reports whether a request lacked a slot, and met no limit or
// penalty. It has then changed nothing in the store.
func lacksOnlyASlot(outcome store.Outcome) bool {
	if outcome.Verdict != store.Limited {
		return false
	}
	lacksSlot := false
	for _, standing := range outcome.Standings {
		lacksRoom := slices.ContainsFunc(standing.Limits, func(usage store.Usage) bool { return usage.Wait > 0 })
		if lacksRoom || standing.Backoff > 0 {
			return false
		}
		lacksSlot = lacksSlot || standing.NoFreeSlot
	}
	return lacksSlot
}
