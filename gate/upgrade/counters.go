package upgrade

import (
	"strings"
	"time"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/gate/internal/records"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
)

// counters are those of one of an account's records.
type counters struct {
	record string
	// rule is in lower case, or records.Plan.
	rule   string
	limits []entry
	// overage and credit have what went beyond the count, for each recent period.
	overage, credit excess
	// refunds are the holds whose reserves the counters still have.
	refunds []hold
}

func readCounters(record string, owner records.Parsed, all entries) *counters {
	rule, _, _ := strings.Cut(strings.TrimPrefix(owner.Rule, funds), ":")
	c := &counters{record: record, rule: rule, overage: readExcess(all.find(idOverage)), credit: readExcess(all.find(idCreditDrawn))}
	for _, e := range all {
		if e.isLimit() && e.used > 0 {
			c.limits = append(c.limits, e)
		}
	}
	return c
}

// excess has the oldest period first.
type excess []excessOfPeriod

type excessOfPeriod struct{ ends, amount int64 }

func readExcess(e entry) (periods excess) {
	for len(e.tail) > 0 {
		periods = append(periods, excessOfPeriod{ends: e.tail.number(6), amount: e.tail.number(7)})
	}
	return periods
}

// until returns the excess of the period that ends at some time.
func (periods excess) until(ends int64) int64 {
	if len(periods) == 0 || periods[len(periods)-1].ends != ends {
		return 0
	}
	return periods[len(periods)-1].amount
}

// take lowers the excess of the period that has some time by up to amount, and returns by how much.
func (periods excess) take(amount, at int64) int64 {
	for i := range periods {
		if periods[i].ends > at {
			amount = min(amount, periods[i].amount)
			periods[i].amount -= amount
			return amount
		}
	}
	return 0
}

// limitKey names a limit of a rule, or of the plan.
type limitKey struct {
	rule string
	id   uint32
}

// limitsOf returns the limits of a policy, which may be nil. Of those that share a counter, one with a Beyond wins.
func limitsOf(policy *plans.Policy) map[limitKey]store.Limit {
	limits := map[limitKey]store.Limit{}
	if policy == nil {
		return limits
	}
	add := func(rule string, terms *store.Terms) {
		for _, limit := range terms.Limits {
			key := limitKey{rule: strings.ToLower(rule), id: limit.ID()}
			if limits[key].Beyond == store.BeyondRefuse {
				limit.Name = ""
				limits[key] = limit
			}
		}
	}
	for _, rule := range policy.Rules {
		add(rule.Name, rule.Terms)
	}
	for _, plan := range policy.Plans {
		add(records.Plan, plan.Terms)
		for rule, terms := range plan.RuleTerms {
			add(rule.Name, terms)
		}
	}
	return limits
}

// limitOf works out as much of a counter's limit as it takes to put the counter back. The
// policy is only a hint, as a key or an account may have limits of its own.
func (c *counters) limitOf(e entry, ofPolicy map[limitKey]store.Limit) store.Limit {
	limit, isKnown := ofPolicy[limitKey{rule: c.rule, id: e.id}]
	if !isKnown {
		limit = store.Limit{Count: 1, Period: time.Duration(e.id&(1<<28-1)) * time.Second, Window: store.Window(e.id >> 28 & 3), Shadow: e.id&(1<<30) != 0}
	}
	if limit.Validate() != nil {
		// The ID has the zone only as a checksum. With this salt, what stands in names no counter.
		return store.Limit{Period: store.Year, Window: store.Calendar, Salt: e.id << 4}
	}
	switch limit.Window {
	case store.Bucket:
		// The debt is tokens times the period, and each millisecond until the entry expires pays off the count.
		refill := max(e.expires-e.mark, 1)
		limit.Count = max((e.used+refill/2)/refill, 1)
		limit.Burst = max(limit.Burst, limit.Count, tokensOwed(e, &limit))
	case store.Calendar:
		limit.Renews = billingDay(&limit, time.UnixMilli(e.expires))
	}
	return limit
}

func tokensOwed(bucket entry, limit *store.Limit) int64 {
	return ceilDiv(bucket.used, limit.Period.Milliseconds())
}

func ceilDiv(a, b int64) int64 { return (a + b - 1) / b }

// billingDay is that of a calendar limit whose period ends at some time.
func billingDay(limit *store.Limit, ends time.Time) store.Anniversary {
	if limit.Period < store.Month {
		return store.Anniversary{}
	}
	ends = ends.UTC()
	if limit.Zone != nil {
		ends = ends.In(limit.Zone)
	}
	return store.Anniversary{Month: ends.Month(), Day: ends.Day()}
}

// rows returns those of the counters that the books count too.
func (c *counters) rows(ofPolicy map[limitKey]store.Limit) (rows []books.ImportedCount) {
	for _, e := range c.limits {
		limit := c.limitOf(e, ofPolicy)
		row := books.ImportedCount{Record: c.record, LimitID: e.id, Counter: books.Counter{Limit: limit}}
		var more []books.ImportedCount
		if limit.Window == store.Calendar || limit.Window == store.Fixed {
			more = []books.ImportedCount{c.period(row, e)}
		} else {
			more = c.slots(row, e)
		}
		if books.IsCounted(more[0].Limit) {
			rows = append(rows, more...)
		}
	}
	return rows
}

// period fills the row of a fixed or calendar window. The entry's mark is the time of its first charge.
func (c *counters) period(row books.ImportedCount, e entry) books.ImportedCount {
	row.At = e.mark
	row.Ends = e.expires
	row.Used = e.used
	for _, h := range c.refunds {
		if h.chargedAt >= e.mark {
			row.Used = max(row.Used-h.reserve, 0)
		}
	}
	row.Credit = min(c.credit.until(e.expires), row.Used)
	row.Overage = min(c.overage.until(e.expires), row.Used-row.Credit)
	switch {
	case row.Overage > 0:
		row.Limit.Beyond = store.BeyondOverage
	case row.Credit > 0 && row.Limit.Beyond == store.BeyondRefuse:
		row.Limit.Beyond = store.BeyondCredit
	}
	return row
}

// slots returns the rows of a sliding window or a bucket; there is at least one.
func (c *counters) slots(row books.ImportedCount, e entry) (rows []books.ImportedCount) {
	var slots []store.Slot
	if row.Limit.Window == store.Sliding {
		slots = slidingSlots(e, row.Limit.Period.Milliseconds())
		for _, h := range c.refunds {
			h.takeFrom(slots, row.Limit.Period)
		}
	} else {
		slots = []store.Slot{c.debt(e, &row.Limit)}
	}
	for _, slot := range slots {
		row.Counter = books.NewCounter(row.Limit, slot.At, 0)
		if len(rows) == 0 || rows[len(rows)-1].Ends != row.Ends {
			row.At = slot.At.UnixMilli()
			rows = append(rows, row)
		}
		rows[len(rows)-1].Used += slot.Amount
	}
	return rows
}

// debt is what a bucket lacks. It is dated back to when that was a whole number of tokens.
func (c *counters) debt(e entry, limit *store.Limit) store.Slot {
	tokens := tokensOwed(e, limit)
	sinceWhole := ceilDiv(tokens*limit.Period.Milliseconds()-e.used, limit.Count)
	for _, h := range c.refunds {
		tokens = max(tokens-h.reserve, 0)
	}
	return store.Slot{At: time.UnixMilli(e.mark - sinceWhole), Amount: tokens}
}

// slidingSlots dates each slot by its latest charge, oldest first. The newest is in the entry's
// expires and mark. The tail has each other's expiry, in ticks that wrap around, and its amount.
func slidingSlots(e entry, period int64) (slots []store.Slot) {
	const ticksPerPeriod, widest = 60_000, 0xFFFF
	tick := ceilDiv(period, ticksPerPeriod)
	newest := ceilDiv(e.expires, tick)
	for len(e.tail) > 0 {
		ticksBefore := (newest - e.tail.number(2)) & widest
		amount := e.tail.number(2)
		if amount == widest {
			amount = e.tail.number(6)
		}
		slots = append(slots, store.Slot{At: time.UnixMilli((newest-ticksBefore)*tick - period), Amount: amount})
	}
	return append(slots, store.Slot{At: time.UnixMilli(e.expires - period), Amount: e.mark})
}
