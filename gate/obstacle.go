package gate

import (
	"fmt"
	"time"

	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
)

// slotRetry is the retry-after of a concurrency limit, whose wait nobody knows.
const slotRetry = time.Second

// obstacle is one thing that refused a request: a limit, a ban, a backoff or a lack of slots.
type obstacle struct {
	// name is such as "pro/day" or "login/ban".
	name string
	// rule is nil for an obstacle of the plan.
	rule *plans.Rule
	// limit is nil unless the obstacle is one.
	limit  *store.Limit
	wait   time.Duration
	detail string
}

// worstObstacle is the one with the longest wait. For a banned caller, only bans count.
func worstObstacle(b *bill, outcome store.Outcome) obstacle {
	var worst obstacle
	for i, standing := range outcome.Standings {
		charge, owner := &b.charges[i], b.items[i]
		if standing.Ban > worst.wait {
			worst = banObstacle(owner, standing.Ban)
		}
		if outcome.Verdict == store.Banned {
			continue
		}
		for j, usage := range standing.Limits {
			limit := &charge.Terms.Limits[j]
			if !limit.Shadow && usage.Wait > worst.wait {
				worst = limitObstacle(owner, limit, charge.Need, usage.Wait)
			}
		}
		// A backoff starts as its limit's wait in whole seconds; the limit is then the better name.
		if seconds(standing.Backoff) > seconds(worst.wait) {
			detail := "You came back before retry-after, so the wait for " + owner.name + " has grown."
			worst = obstacle{name: owner.name + "/backoff", rule: owner.rule, wait: standing.Backoff, detail: detail}
		}
		if standing.NoFreeSlot && !charge.Terms.ShadowConcurrent && slotRetry > worst.wait {
			name := owner.name + "/concurrent"
			detail := fmt.Sprintf("The limit %s (%d requests at once) is reached.", name, charge.Terms.Slots())
			worst = obstacle{name: name, rule: owner.rule, wait: slotRetry, detail: detail}
		}
	}
	return worst
}

func banObstacle(owner item, left time.Duration) obstacle {
	// A ban under the plan may be an operator's, so it gives no reason.
	detail := "You are banned."
	if owner.rule != nil {
		detail = "You are banned for going over the limits of " + owner.name + " too often."
	}
	return obstacle{name: owner.name + "/ban", rule: owner.rule, wait: left, detail: detail}
}

func limitObstacle(owner item, limit *store.Limit, need int64, wait time.Duration) obstacle {
	detail := fmt.Sprintf("The limit %s (%s) is used up.", limit.Name, plans.FormatRate(limit))
	if wait == store.Never {
		const format = "This request costs %d, which can never fit the limit %s: it allows at most %d at once."
		detail = fmt.Sprintf(format, need, limit.Name, limit.Capacity())
	}
	return obstacle{name: limit.Name, rule: owner.rule, limit: limit, wait: wait, detail: detail}
}
