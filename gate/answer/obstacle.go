package answer

import (
	"fmt"
	"time"

	"github.com/plangate/plangate/gate/internal/bill"
	"github.com/plangate/plangate/internal/money"
	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// slotRetry is the retry-after of a concurrency limit, whose wait nobody knows.
const slotRetry = time.Second

// obstacle is one thing that refused a request: a limit, a ban, a backoff or a lack of slots.
type obstacle struct {
	// name is such as "pro/day" or "login/ban".
	name string
	// rule is nil for an obstacle of the plan.
	rule *parsed.Rule
	// parent is nil unless the obstacle is that of a parent of the caller's account.
	parent *keys.Parent
	// limit is nil unless the obstacle is one. Then usage is its state.
	limit  *store.Limit
	usage  store.Usage
	wait   time.Duration
	detail string
	// isCreditHeld says that credit comes back when the caller's other requests end.
	isCreditHeld bool
}

// needsCredit reports whether it takes a top-up to end the refusal.
func (o obstacle) needsCredit() bool {
	return o.limit != nil && o.limit.Beyond == store.BeyondCredit && !o.isCreditHeld
}

// worstObstacle is the one with the longest wait. For a banned caller, only bans count.
func worstObstacle(b *bill.Bill, outcome store.Outcome) obstacle {
	var worst obstacle
	for i, standing := range outcome.Standings {
		charge := &b.Charges[i]
		owner := b.Items[i]
		if standing.Ban > worst.wait {
			worst = banObstacle(owner, standing.Ban)
		}
		if outcome.Verdict == store.Banned {
			continue
		}
		for j, usage := range standing.Limits {
			limit := &charge.Terms.Limits[j]
			if limit.Shadow || usage.Wait <= worst.wait {
				continue
			}
			found := obstacle{name: limit.Name, rule: owner.Rule, parent: owner.Parent, limit: limit, usage: usage, wait: usage.Wait}
			switch {
			case owner.Cap != "":
				found = capObstacle(owner, charge, limit, usage)
			case limit.Beyond == store.BeyondCredit && standing.Credit < 0 && usage.Wait != store.Never && !usage.Spent:
				// The caller has credit, and must not be told that it is gone.
				found.isCreditHeld = true
				found.wait = min(usage.Wait, slotRetry)
				found.detail = "Your running requests have reserved all credit for " + limit.Name + ". With a limit on their output, more can run at once."
			default:
				found.detail = describeLimit(limit, usage, charge.Need, standing.Credit)
			}
			if found.wait > worst.wait {
				worst = found
			}
		}
		// A backoff starts as its limit's wait in whole seconds; the limit is then the better name.
		if Seconds(standing.Backoff) > Seconds(worst.wait) {
			detail := "You came back before retry-after, so the wait for " + owner.Name + " has grown."
			worst = obstacle{name: owner.Name + "/backoff", rule: owner.Rule, parent: owner.Parent, wait: standing.Backoff, detail: detail}
		}
		if standing.NoFreeSlot && !charge.Terms.ShadowConcurrent && slotRetry > worst.wait {
			name := owner.Name + "/concurrent"
			detail := fmt.Sprintf("The limit %s (%d requests at once) is reached.", name, charge.Terms.Slots())
			worst = obstacle{name: name, rule: owner.Rule, parent: owner.Parent, wait: slotRetry, detail: detail}
		}
	}
	return worst
}

func banObstacle(owner bill.Item, left time.Duration) obstacle {
	// A ban under the plan may be an operator's, so it gives no reason.
	detail := "You are banned."
	if owner.Rule != nil {
		detail = "You are banned for going over the limits of " + owner.Name + " too often."
	}
	if owner.Rule != nil && len(owner.Rule.BanStatuses) > 0 {
		detail = "You are banned by " + owner.Name + " for too many refused requests."
	}
	if owner.Parent != nil {
		detail = "Your requests are refused by a ban."
	}
	return obstacle{name: owner.Name + "/ban", rule: owner.Rule, parent: owner.Parent, wait: left, detail: detail}
}

// describeLimit says why a limit refused a request that needs so much.
func describeLimit(limit *store.Limit, usage store.Usage, need, credit int64) string {
	amount := func(count int64) string { return money.FormatCount(count, limit.Money) }
	rate := parsed.FormatRate(limit)
	most := max(limit.Capacity(), limit.Cap)
	switch {
	case limit.Beyond == store.BeyondCredit && usage.Remaining(limit)+credit >= need:
		return fmt.Sprintf("There is not enough credit for all that this request is charged: %s is left, and %s alone needs %s.",
			amount(max(credit, 0)), limit.Name, amount(need))
	case limit.Beyond == store.BeyondCredit && limit.Count == 0:
		return fmt.Sprintf("There is not enough credit for %s: %s is left, and this request needs %s.",
			limit.Name, amount(max(credit, 0)), amount(need))
	case limit.Beyond == store.BeyondCredit:
		return fmt.Sprintf("The limit %s (%s) and your credit are used up: %s is left, and this request needs %s.",
			limit.Name, rate, amount(usage.Remaining(limit)+max(credit, 0)), amount(need))
	case usage.Wait == store.Never:
		return fmt.Sprintf("This request costs %s, which can never fit the limit %s: it allows at most %s at once.",
			amount(need), limit.Name, amount(most))
	case limit.Cap > 0:
		return fmt.Sprintf("The limit %s (%s, or %s with overage) is used up.", limit.Name, rate, amount(limit.Cap))
	}
	return fmt.Sprintf("The limit %s (%s) is used up.", limit.Name, rate)
}
