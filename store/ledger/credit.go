package ledger

import (
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/internal/format"
)

// A credit record has three sums that never expire: what was added, what was taken
// off that, and what was used. The mark of the first is one more than its lowBalance.

// balance is zero for a nil record.
func (r *record) balance() store.Balance {
	if r == nil {
		return store.Balance{}
	}
	return store.Balance{
		Added: r.sum(format.IDDeposited) - r.sum(format.IDCorrected),
		Used:  r.sum(format.IDCreditUsed),
	}
}

// isBalance is false for a record that does not say what was added. The store may have lost it.
func (r *record) isBalance() bool { return r != nil && r.find(format.IDDeposited) != nil }

// lacksBalance reports whether the charge names a balance that the store does not have.
func (c *openCharge) lacksBalance() bool { return c.credit != nil && !c.credit.isBalance() }

func (r *record) sum(id uint32) int64 {
	e := r.find(id)
	if e == nil {
		return 0
	}
	return e.used
}

func (r *record) setSum(id uint32, sum int64) {
	e := r.entry(id)
	e.used = min(max(sum, 0), format.MaxSum)
	e.expires = format.EndOfTime
	r.changed = true
}

// draw uses credit, or gives it back if change is negative. The record may be nil.
func (r *record) draw(change int64) {
	if r != nil && change != 0 {
		r.setSum(format.IDCreditUsed, r.sum(format.IDCreditUsed)+change)
	}
}

// countReserve adds a hold to the balance's reserves in flight, or with a sign of -1
// takes it out. That sum spans all rules, and only tells a balance that is held from one that is gone.
func (r *record) countReserve(h *hold, sign int64) {
	if !r.isBalance() || h.lapsed || h.funding != store.OwnCredit || h.reserve == 0 {
		return
	}
	e := r.entry(format.IDReserved)
	e.used = min(e.used+sign*h.reserve, format.MaxSum)
	e.expires = max(e.expires, h.due)
	if e.used <= 0 {
		e.clear()
	}
	r.changed = true
}

// lowBalance is the balance below which a lack of credit is reported as its end.
func (r *record) lowBalance() int64 {
	deposited := r.find(format.IDDeposited)
	switch {
	case deposited == nil:
		return 0
	case deposited.mark == 0:
		// Nothing was added since format 2.
		return deposited.used/2 + 1
	}
	return deposited.mark - 1
}

func (r *record) setLowBalance(low int64) {
	r.entry(format.IDDeposited).mark = min(low, store.MaxCount) + 1
	r.changed = true
}

// ReadBalance reads a credit record. Nil data is an absent one. A balance that
// does not exist may still show what settlements have used of it.
func ReadBalance(data []byte) (balance store.Balance, exists bool, err error) {
	var r record
	err = r.decode(data, 0)
	return r.balance(), r.isBalance(), err
}
