package ledger

import (
	"slices"
	"time"

	"github.com/plangate/plangate/store/internal/format"
)

// A lot is a deposit that lapses. While a balance has lots, it also keeps what was
// drawn in each span of time: a span starts whenever a lot does, or lapses. A
// settlement or a refund changes the span in which its request was admitted. What
// each lot has paid is worked out from those sums, so it does not depend on the
// order in which requests end, nor on whether they end after a lapse.

// lot pays for what is drawn from since until expires.
type lot struct{ since, expires, amount int64 }

// lots lists the record's, those that lapse first at the front. Each is stored as two pairs.
func (r *record) lots() []lot {
	e := r.find(format.IDLots)
	if e == nil {
		return nil
	}
	var lots []lot
	for two := range slices.Chunk(readPairs(e.tail), 2) {
		lots = append(lots, lot{since: two[0].time, expires: two[len(two)-1].time, amount: two[len(two)-1].amount})
	}
	return lots
}

// spans has a pair for each, in order: its start, and what was drawn. The first starts at 0.
func (r *record) spans() []pair {
	e := r.find(format.IDSpans)
	if e == nil {
		return nil
	}
	return readPairs(e.tail)
}

func (r *record) setLots(lots []lot, spans []pair) {
	r.changed = true
	lotsEntry, spansEntry := r.entry(format.IDLots), r.entry(format.IDSpans)
	if len(lots) == 0 {
		lotsEntry.clear()
		spansEntry.clear()
		return
	}
	var pairs []pair
	for _, l := range lots {
		pairs = append(pairs, pair{time: l.since}, pair{time: l.expires, amount: l.amount})
	}
	lotsEntry.tail = writePairs(pairs)
	lotsEntry.expires = format.EndOfTime
	spansEntry.tail = writePairs(spans)
	spansEntry.expires = format.EndOfTime
}

// pay takes what some spans drew from the lots that ran then. Lasting credit has paid the rest.
func pay(lots []lot, spans ...pair) {
	for _, span := range spans {
		for i := 0; i < len(lots) && span.amount > 0; i++ {
			l := &lots[i]
			if l.since <= span.time && span.time < l.expires {
				paid := min(span.amount, l.amount)
				l.amount -= paid
				span.amount -= paid
			}
		}
	}
}

// unusedLots has the record's lots, each with what it has not paid out.
func (r *record) unusedLots() []lot {
	lots := r.lots()
	pay(lots, r.spans()...)
	return lots
}

// lapsed is the sum of all credit that has lapsed unused.
func (r *record) lapsed(now int64) int64 {
	sum := r.sum(format.IDLapsed)
	for _, l := range r.unusedLots() {
		if l.expires <= now {
			sum += l.amount
		}
	}
	return sum
}

// addLot starts a lot, which pays for nothing that was drawn before.
func (r *record) addLot(added lot) {
	lots, spans := r.lots(), r.spans()
	if len(spans) == 0 {
		spans = []pair{{amount: r.sum(format.IDCreditUsed)}}
	}
	place := 0
	for place < len(lots) && lots[place].expires <= added.expires {
		place++
	}
	for _, start := range []int64{added.since, added.expires} {
		i := spanAt(spans, start)
		if spans[i].time != start {
			spans = slices.Insert(spans, i+1, pair{time: start})
		}
	}
	r.setLots(slices.Insert(lots, place, added), spans)
}

func spanAt(spans []pair, at int64) int {
	i := len(spans) - 1
	for i > 0 && spans[i].time > at {
		i--
	}
	return i
}

// addToSpans books a draw, or a refund if it is negative, for a request admitted at some time.
func (r *record) addToSpans(change, at int64) {
	spans := r.spans()
	if len(spans) == 0 {
		return
	}
	own := spanAt(spans, at)
	// A refund may free an allowance, and so return what a later request drew.
	for step := 0; step < len(spans) && change != 0; step++ {
		i := own + step
		if i >= len(spans) {
			i = len(spans) - 1 - step
		}
		booked := max(change, -spans[i].amount)
		spans[i].amount = min(spans[i].amount+booked, format.MaxSum)
		change -= booked
	}
	r.setLots(r.lots(), spans)
}

// closeSpans settles for good the spans that are too old for a refund, and forgets the lots that ended with them.
func (r *record) closeSpans(now int64) {
	lots, spans := r.lots(), r.spans()
	for len(spans) > 2 && spans[2].time+format.RefundWithin <= now {
		pay(lots, spans[1])
		spans[0].amount = min(spans[0].amount+spans[1].amount, format.MaxSum)
		spans = slices.Delete(spans, 1, 2)
		for len(lots) > 0 && lots[0].expires <= spans[1].time {
			r.addToSum(format.IDLapsed, lots[0].amount)
			lots = lots[1:]
		}
		r.setLots(lots, spans)
	}
}

// payDebt lets the running lots make up for lasting credit that is below 0, even if
// so much comes back. Otherwise the debt would return when they lapse.
func (r *record) payDebt(now, mayReturn int64) {
	lots, unused := r.lots(), r.unusedLots()
	if len(lots) == 0 {
		return
	}
	debt := -r.balance(now).Left() - mayReturn
	for _, l := range unused {
		if l.expires > now {
			debt += l.amount
		}
	}
	for i := 0; i < len(lots) && debt > 0; i++ {
		if lots[i].expires > now {
			paid := min(debt, unused[i].amount)
			lots[i].amount -= paid
			debt -= paid
		}
	}
	r.setLots(lots, r.spans())
}

// Lapsing is a part of a balance that lapses unless it is used.
type Lapsing struct {
	Amount  int64
	Expires time.Time
}

// ReadLapsing lists those of a credit record, the soonest first.
func ReadLapsing(data []byte, now time.Time) ([]Lapsing, error) {
	var r record
	err := r.decode(data, now.UnixMilli())
	var parts []Lapsing
	for _, l := range r.unusedLots() {
		if l.expires > now.UnixMilli() && l.amount > 0 {
			parts = append(parts, Lapsing{Amount: l.amount, Expires: time.UnixMilli(l.expires)})
		}
	}
	return parts, err
}
