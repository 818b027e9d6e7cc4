package answer

import (
	"fmt"

	"github.com/plangate/plangate/internal/money"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// describeCap says why a cap refused a request that needs so much.
func describeCap(level parsed.Level, limit *store.Limit, usage store.Usage, need int64) string {
	subject := fmt.Sprintf("The %s's cap of %s", level, parsed.FormatRate(limit))
	left := usage.Remaining(limit)
	if left == 0 {
		return subject + " is reached."
	}
	return fmt.Sprintf("%s has %s left, and this request needs %s.",
		subject, money.FormatCount(left, limit.Money), money.FormatCount(need, limit.Money))
}
