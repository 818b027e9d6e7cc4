package ledger

import (
	"time"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/internal/format"
)

// ReadUsage returns what a record has in use of a limit, reserves included. Nil data is an absent record.
func ReadUsage(data []byte, limit *store.Limit, now time.Time) (used int64, err error) {
	var r record
	err = r.decode(data, now.UnixMilli())
	if err != nil {
		return 0, err
	}
	r.followCalendar(limit, now.UnixMilli())
	return r.counter(limit, now.UnixMilli()).inUse(), nil
}

// UsageOf returns what the slots of a count come to now.
func UsageOf(count *store.Count, now time.Time) int64 { return replay(count, now.UnixMilli()).inUse() }

// EncodeCounter returns the entry that the slots of a count make, as a record would have it now.
func EncodeCounter(count *store.Count, now time.Time) []byte {
	c := replay(count, now.UnixMilli())
	return c.appendTo(nil, len(c.tail))
}

// replay charges the slots of a count to an unused counter. One that is dated after now counts as of now.
func replay(count *store.Count, now int64) counter {
	e := &entry{id: count.Limit.ID()}
	counterAt := func(at int64) counter {
		if e.expires <= at {
			e.clear()
		}
		return newCounter(e, &count.Limit, at)
	}
	var at int64
	for _, slot := range count.Slots {
		at = min(max(slot.At.UnixMilli(), at), now)
		if slot.Amount > 0 {
			counterAt(at).add(slot.Amount, false)
		}
		if slot.Amount < 0 {
			counterAt(at).refund(-slot.Amount, format.EndOfTime)
		}
	}
	return counterAt(now)
}

func (b *book) repairCounters(r *record, counts []store.Count) {
	terms := new(store.Terms)
	for i := range counts {
		terms.Limits = append(terms.Limits, counts[i].Limit)
	}
	b.endLeases(&openCharge{Charge: &store.Charge{Terms: terms}, record: r})
	for i := range counts {
		r.repairCounter(&counts[i], b.now)
	}
}

func (r *record) repairCounter(count *store.Count, now int64) {
	limit := &count.Limit
	r.followCalendar(limit, now)
	c, booked := r.counter(limit, now), replay(count, now)
	isQuiet := c.inUse() == count.Seen && r.slotsInUse() == 0
	if c.inUse() == booked.inUse() || c.inUse() > booked.inUse() && !isQuiet {
		return
	}
	r.changed = true
	// A counter that lacks a reserve must not get it, as it has come back already.
	reserves := min(r.refundable(c), c.inUse())
	hasPeriods := limit.Window == store.Fixed || limit.Window == store.Calendar
	if hasPeriods && reserves > 0 {
		// Only a request that came after the mark gets a refund.
		booked.mark = min(booked.mark, c.mark)
	}
	*c.entry = *booked.entry
	if limit.Beyond != store.BeyondRefuse {
		r.repairExcess(c, count, reserves)
	}
	if reserves > 0 {
		c.add(reserves, true)
	}
}

// repairExcess sets the excess of the present period. The counter does not have the reserves yet.
func (r *record) repairExcess(c counter, count *store.Count, reserves int64) {
	credit, overage := min(max(count.Credit, 0), c.used), min(max(count.Overage, 0), c.used)
	allowance := max(c.limit.Count-(c.used-credit-overage), 0)
	beyond := max(reserves-allowance, 0)
	if c.limit.Beyond == store.BeyondCredit || credit > 0 && overage == 0 {
		credit += beyond
	} else {
		overage += beyond
	}
	r.setPeriod(format.IDCreditDrawn, c, credit)
	if c.limit.Beyond == store.BeyondOverage {
		r.setPeriod(format.IDOverage, c, overage)
	}
}

// setPeriod replaces what one entry of the excess has for the counter's present period.
func (r *record) setPeriod(id uint32, c counter, amount int64) {
	r.changePairs(id, 0, func(period *pair) {
		if period.time > c.now {
			*period = pair{time: max(c.expires, c.now)}
		}
	})
	if c.used > 0 {
		r.addToPeriod(id, c, amount, false, r.hasHolds())
	}
}

func (r *record) repairBalance(funds *store.Funds) {
	before, isNew := r.balance(), !r.isBalance()
	if isNew {
		r.setSum(format.IDDeposited, 0)
		// Credit that never was has no end to report.
		r.setLowBalance(0)
	}
	reserves := r.sum(format.IDReserved)
	isQuiet := before.Used == funds.SeenUsed && reserves == 0
	if before.Used < funds.Used || before.Used > funds.Used && isQuiet {
		r.setSum(format.IDCreditUsed, funds.Used+reserves)
	}
	if before.Added == funds.Added || !isNew && before.Added != funds.SeenAdded {
		return
	}
	r.setSum(format.IDDeposited, funds.Added)
	if funds.Added < 0 || r.find(format.IDCorrected) != nil {
		r.setSum(format.IDCorrected, -funds.Added)
	}
	if funds.Added > before.Added {
		// A balance that has paid for one request, and is too small for another like it, is under half.
		r.setLowBalance(max(r.balance().Left(), 0)/2 + 1)
	}
}
