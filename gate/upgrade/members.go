package upgrade

import (
	"strings"
	"time"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/store"
)

// In format 2 a record has a set of byte strings. The first byte says what each is.
const (
	depositMember = "c"
	holdMember    = "t"
)

// parseDeposit reads an ID, a zero byte, an amount and a time.
func parseDeposit(member string) (books.Deposit, error) {
	id, numbers, _ := strings.Cut(strings.TrimPrefix(member, depositMember), "\x00")
	rest := fields(numbers)
	deposit := books.Deposit{ID: id, Amount: rest.number(8), At: time.UnixMilli(rest.number(6))}
	return deposit, deposit.Validate()
}

// hold is a request in flight with a default reserve. If its replica was killed, the store keeps that
// charged until the account's next request. It must not become a charge in the books.
type hold struct {
	chargedAt, reserve int64
	// day names the record of daily usage that has the reserve too, or is "".
	day, model string
}

// parseHold reports false for a hold whose reserve stays charged, or has come back already.
func parseHold(member string) (hold, bool) {
	const refunds, lapsed = 1, 2
	rest := fields(member)
	rest.bytes(len(holdMember) + 8) // The ticket.
	flags := rest.number(1)
	h := hold{chargedAt: rest.number(6), reserve: rest.number(6)}
	rest.bytes(6 + 6 + 4) // When it is due, when its record's holds began, and how long the day is kept.
	h.day = rest.text()
	h.model = books.Text(rest.text())
	return h, flags&(refunds|lapsed) == refunds
}

// takeFrom takes the reserve off the slot that has it, if that is still among some.
func (h hold) takeFrom(slots []store.Slot, period time.Duration) {
	const slotsPerPeriod = 60
	for i := range slots {
		later := slots[i].At.Sub(time.UnixMilli(h.chargedAt))
		if later >= 0 && later <= period/slotsPerPeriod {
			slots[i].Amount = max(slots[i].Amount-h.reserve, 0)
			return
		}
	}
}
