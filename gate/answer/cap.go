package answer

import (
	"fmt"

	"github.com/plangate/plangate/gate/internal/bill"
	"github.com/plangate/plangate/internal/money"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// capObstacle is a limit of a cap that has no room for a charge.
func capObstacle(owner bill.Item, charge *store.Charge, limit *store.Limit, usage store.Usage) obstacle {
	found := obstacle{name: limit.Name, parent: owner.Parent, limit: limit, usage: usage, wait: usage.Wait}
	subject := fmt.Sprintf("The %s's cap of %s", owner.Cap, parsed.FormatRate(limit))
	left := usage.Remaining(limit)
	switch {
	case charge.Holds() && !usage.Spent && usage.Wait != store.Never:
		// The end of another request may bring room long before the period's end does.
		found.wait = min(usage.Wait, slotRetry)
		found.detail = subject + " has no room while other requests have reserved the rest."
	case left == 0:
		found.detail = subject + " is reached."
	default:
		found.detail = fmt.Sprintf("%s has %s left, and this request needs %s.",
			subject, money.FormatCount(left, limit.Money), money.FormatCount(charge.Need, limit.Money))
	}
	return found
}
