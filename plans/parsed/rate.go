package parsed

import (
	"github.com/plangate/plangate/internal/money"
	"github.com/plangate/plangate/internal/timetext"
	"github.com/plangate/plangate/store"
)

// PeriodName names a limit's period: "second", "month" or "15min".
func PeriodName(limit *store.Limit) string {
	unit, isUnit := timetext.UnitOfLength(limit.Period)
	if isUnit && (limit.Period < store.Month || limit.Window == store.Calendar) {
		return unit.Word
	}
	return timetext.FormatDuration(limit.Period)
}

// FormatRate writes a limit's rate for people, in a form that a policy takes:
// "5 per second", or in money "50.00 per month".
func FormatRate(limit *store.Limit) string {
	return money.FormatCount(limit.Count, limit.Money) + " per " + PeriodName(limit)
}
