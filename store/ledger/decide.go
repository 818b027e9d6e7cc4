package ledger

import (
	"slices"
	"time"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/internal/format"
)

// Decide implements store.Store's Decide.
func Decide(records Records, now time.Time, txn store.Txn) (store.Outcome, error) {
	b := newBook(records, now)
	defer b.release()
	err := b.openCharges(txn.Charges)
	if err != nil {
		return store.Outcome{}, err
	}
	standings := store.NewStandings(txn.Charges)
	for i := range b.charges {
		b.assess(&b.charges[i], &standings[i])
	}
	for _, r := range b.records {
		r.claimed = 0
	}
	b.spreadOverGroups()
	verdict := b.verdict(standings)
	if txn.Op == store.OpOffend && verdict != store.Banned {
		verdict = store.Limited
	}
	for i := range b.charges {
		c, standing := &b.charges[i], &standings[i]
		switch {
		case txn.Op == store.OpCharge:
			b.apply(verdict, c, standing, txn.Ticket)
		case txn.Op == store.OpOffend && verdict == store.Limited && c.offender != nil:
			b.offend(c, standing)
		}
		b.report(c, standing, txn.Op == store.OpPeek)
	}
	b.save()
	return store.Outcome{Verdict: verdict, Now: time.UnixMilli(b.now), Standings: standings}, nil
}

// countsSlots reports whether the charge's standing tells the slots in use.
func (c *openCharge) countsSlots() bool { return c.Holds() || c.Terms.Concurrent > 0 }

// assess finds out what would refuse the charge.
func (b *book) assess(c *openCharge, standing *store.Standing) {
	terms := c.Terms
	// Terms that only look for a ban lack the limits to which reserves go back.
	if len(terms.Limits) > 0 || c.countsSlots() {
		b.endLeases(c)
		c.record.moveListToSet(terms.Lease.Milliseconds(), b.now)
	}
	if c.offender != nil {
		standing.Ban, standing.Backoff = c.offender.penalties(terms, b.now)
	}
	standing.NoFreeSlot = c.Holds() && c.record.slotsInUse() >= terms.Slots()
	c.lacksRoom = standing.Backoff > 0 || standing.NoFreeSlot && !terms.ShadowConcurrent
	for i := range terms.Limits {
		limit, usage := &terms.Limits[i], &standing.Limits[i]
		c.record.followCalendar(limit, b.now)
		counter := c.record.counter(limit, b.now)
		if c.skips(limit) {
			continue
		}
		b.assessLimit(c, counter, usage)
		if limit.Beyond == store.BeyondCredit && c.credit != nil && c.funding == store.OwnCredit {
			c.credit.claimed += max(c.Need-c.record.allowance(counter), 0)
		}
		if usage.Wait > 0 && !limit.Shadow {
			c.lacksRoom = true
		}
	}
}

// assessLimit sets the usage's Wait and Spent, if the charge's need does not fit.
func (b *book) assessLimit(c *openCharge, counter counter, usage *store.Usage) {
	room, most := c.room(counter)
	lacking := c.Need - room
	if c.Need == 0 || lacking <= 0 {
		return
	}
	refundable := c.record.refundable(counter)
	if counter.limit.Beyond == store.BeyondCredit {
		refundable = c.refundableCredit(counter)
		most += refundable
	}
	if c.Need > most || counter.used == 0 {
		usage.Wait = store.Never
		return
	}
	usage.Wait = milliseconds(counter.timeToFree(lacking))
	usage.Spent = lacking > refundable
}

// spreadOverGroups leaves no room to a group of alternatives in which one lacks it.
func (b *book) spreadOverGroups() {
	var full []uint16
	for i := range b.charges {
		c := &b.charges[i]
		if c.Alternative && c.Group != 0 && c.lacksRoom {
			full = append(full, c.Group)
		}
	}
	for i := range b.charges {
		c := &b.charges[i]
		if c.Alternative && slices.Contains(full, c.Group) {
			c.lacksRoom = true
		}
	}
}

func (b *book) verdict(standings []store.Standing) store.Verdict {
	var refused, hasAlternatives, anAlternativeFits bool
	for i := range b.charges {
		c := &b.charges[i]
		switch {
		case standings[i].Ban > 0:
			return store.Banned
		case c.Alternative:
			hasAlternatives = true
			anAlternativeFits = anAlternativeFits || !c.lacksRoom
		case c.lacksRoom:
			refused = true
		}
	}
	if refused || hasAlternatives && !anAlternativeFits {
		return store.Limited
	}
	return store.Admitted
}

// apply makes the charge or its penalties, as the verdict says.
func (b *book) apply(verdict store.Verdict, c *openCharge, standing *store.Standing, ticket uint64) {
	if verdict == store.Admitted && !c.lacksRoom {
		b.admit(c, standing, ticket)
	}
	if verdict == store.Limited && c.offender != nil {
		b.punish(c, standing)
	}
	if verdict == store.Limited && c.Notify != nil && c.funding == store.OwnCredit {
		b.noteLackOfCredit(c, standing)
	}
}

func (b *book) admit(c *openCharge, standing *store.Standing, ticket uint64) {
	r := c.record
	if c.Cost > 0 {
		r.arrange(c.Terms.Limits)
	}
	if c.Holds() {
		b.startHold(c, standing, ticket)
	}
	if c.Cost > 0 {
		b.take(c, c.Cost, standing.Limits)
	}
	if c.Label != "" && r.changed {
		label := r.entry(format.IDLabel)
		label.tail = []byte(format.CutLabel(c.Label))
	}
	if c.Notify != nil && c.Cost > 0 {
		b.noteUsage(c)
	}
}

// report completes a standing with the state that the decision leaves.
func (b *book) report(c *openCharge, standing *store.Standing, peek bool) {
	if c.countsSlots() {
		standing.SlotsInUse = c.record.slotsInUse()
	}
	for i := range c.Terms.Limits {
		limit, usage := &c.Terms.Limits[i], &standing.Limits[i]
		c.record.reportLimit(limit, b.now, usage)
		if needsCredit(limit, usage) || (peek || c.funding != store.OwnCredit) && limit.Beyond != store.BeyondRefuse {
			standing.Credit = c.credit.balance().Left()
			standing.BalanceUnknown = c.lacksBalance()
		}
	}
}

// needsCredit reports whether a limit has come to the point where it draws on credit.
func needsCredit(limit *store.Limit, usage *store.Usage) bool {
	return limit.Beyond == store.BeyondCredit && (usage.Wait > 0 || usage.Remaining(limit) == 0)
}

func (r *record) reportLimit(limit *store.Limit, now int64, usage *store.Usage) {
	c := r.counter(limit, now)
	usage.Used = c.inUse()
	if usage.Used == 0 {
		return
	}
	// More remains once all that is over the capacity has come back, and one more.
	over := max(usage.Used-limit.Capacity(), 0)
	usage.Reset = milliseconds(c.timeToFree(min(over+1, usage.Used)))
	usage.Beyond = r.excess(c)
	if limit.Beyond == store.BeyondOverage {
		usage.Prepaid = r.ofPeriod(format.IDCreditDrawn, c)
	}
}

// Charged is what an admitted charge left behind.
type Charged struct {
	Record []byte
	// Lacking is a cost that is yet to be added to the record.
	Lacking int64
	// Credit is what is left of the charge's balance. It is read only once the count is used.
	Credit int64
}

// Report fills in the standing of an admitted charge that holds nothing.
func Report(charged Charged, terms *store.Terms, now time.Time, standing *store.Standing) error {
	b := newBook(nil, now)
	defer b.release()
	r := b.decode(store.Key{}, charged.Record)
	if r.unreadable {
		return ErrUnreadable
	}
	for i := range terms.Limits {
		limit, usage := &terms.Limits[i], &standing.Limits[i]
		if charged.Lacking > 0 {
			r.counter(limit, b.now).add(charged.Lacking, false)
		}
		r.reportLimit(limit, b.now, usage)
		if needsCredit(limit, usage) {
			standing.Credit = charged.Credit
		}
	}
	return nil
}
