package answer

import (
	"net/http"
	"testing"
	"time"

	"github.com/plangate/plangate/gate/internal/bill"
	"github.com/plangate/plangate/store"
)

func TestARefusalSaysWhatIsLeftOfCreditAndOverage(t *testing.T) {
	prepaid := &store.Limit{Name: "spend/month", Period: store.Month, Window: store.Calendar, Money: true, Beyond: store.BeyondCredit}
	equal(t, describeLimit(prepaid, store.Usage{Wait: store.Never}, 20_000, 1750),
		"There is not enough credit for spend/month: 0.00175 is left, and this request needs 0.02.")
	equal(t, obstacle{limit: prepaid, wait: store.Never}.refusal("").Status, http.StatusPaymentRequired)

	capped := &store.Limit{Name: "p/day", Count: 10, Period: store.Day, Beyond: store.BeyondOverage, Cap: 25}
	equal(t, describeLimit(capped, store.Usage{Used: 25, Beyond: 15, Wait: time.Hour}, 1, 0),
		"The limit p/day (10 per day, or 25 with overage) is used up.")
	equal(t, obstacle{limit: capped, wait: time.Hour}.refusal("").Status, http.StatusTooManyRequests)
}

func TestCreditThatIsOnlyReservedIsWorthARetry(t *testing.T) {
	terms := &store.Terms{Limits: []store.Limit{{Name: "spend/month", Period: store.Month, Money: true, Beyond: store.BeyondCredit}}}
	b := &bill.Bill{Charges: []store.Charge{{Terms: terms, Need: 1}}, Items: []bill.Item{{}}}
	refusalOf := func(isSpent bool) *Refusal {
		standing := store.Standing{Credit: -1_260_000, Limits: []store.Usage{{Wait: store.Day, Spent: isSpent}}}
		return worstObstacle(b, store.Outcome{Standings: []store.Standing{standing}}).refusal("")
	}
	equal(t, refusalOf(false).Status, http.StatusTooManyRequests)
	equal(t, refusalOf(false).RetryAfter, time.Second)
	equal(t, refusalOf(true).Status, http.StatusPaymentRequired)
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}
