package ledger

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"time"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/internal/format"
)

// The entry format.IDNotified has a pair for each share that has been reported:
// when it may be reported again, and the share times 2^32 plus the limit's ID.

// noteUsage records the events that the charge's usage has come to.
func (b *book) noteUsage(c *openCharge) {
	for i := range c.Terms.Limits {
		limit := &c.Terms.Limits[i]
		counter := c.record.counter(limit, b.now)
		// A reserve may yet come back, so it is left out.
		reserved := c.record.refundable(counter)
		for _, share := range format.Shares(c.Notify, limit) {
			if counter.inUse()-reserved >= format.Threshold(limit, share) {
				b.noteShare(c, counter, share, counter.inUse()-reserved)
			}
		}
		drewCredit := limit.Beyond != store.BeyondRefuse && c.funding == store.OwnCredit && c.record.ofPeriod(format.IDCreditDrawn, counter) > 0
		if drewCredit && c.credit.balance().Left()+c.refundableCredit(counter) <= 0 {
			b.noteEndOfCredit(c, limit, 0)
		}
	}
}

// noteLackOfCredit records the end of the credit, if the charge lacked some that no refund could bring back.
func (b *book) noteLackOfCredit(c *openCharge, standing *store.Standing) {
	for i, usage := range standing.Limits {
		limit := &c.Terms.Limits[i]
		if limit.Beyond == store.BeyondCredit && (usage.Spent || usage.Wait == store.Never) {
			reserved := c.refundableCredit(c.record.counter(limit, b.now))
			b.noteEndOfCredit(c, limit, max(c.credit.balance().Left()+reserved, 0))
		}
	}
}

func (b *book) noteShare(c *openCharge, counter counter, share int, used int64) {
	limit := counter.limit
	e := c.record.entry(format.IDNotified)
	reported := slices.DeleteFunc(readPairs(e.tail), func(p pair) bool { return p.time <= b.now })
	what := int64(share)<<32 | int64(limit.ID())
	if slices.ContainsFunc(reported, func(p pair) bool { return p.amount == what }) {
		return
	}
	until := b.now + counter.period
	if limit.Window == store.Fixed || limit.Window == store.Calendar {
		until = counter.expires
	}
	e.tail = writePairs(append(reported, pair{time: until, amount: what}))
	e.expires = max(e.expires, until)
	c.record.changed = true
	b.addEvent(store.Event{
		Kind: store.ShareReached, Record: c.record.key.Name, Label: c.record.label(), Limit: limit.Name,
		Share: share, Capacity: limit.Capacity(), Amount: used, Until: time.UnixMilli(until),
	})
}

// noteEndOfCredit takes what would be left if every reserve came back. A request may
// be too large for any balance, so only a low one counts as the end.
func (b *book) noteEndOfCredit(c *openCharge, limit *store.Limit, left int64) {
	if c.credit == nil {
		return
	}
	if left >= c.credit.lowBalance() {
		return
	}
	// If the request was only too large, the real end is still to come.
	c.credit.setLowBalance(format.CeilDiv(left, 10))
	c.record.changed = true
	b.addEvent(store.Event{
		Kind: store.CreditExhausted, Record: c.record.key.Name, Label: c.record.label(), Limit: limit.Name,
		Capacity: limit.Capacity(), Amount: c.credit.balance().Left(),
	})
}

func (b *book) noteBan(offender *record, until int64) {
	b.addEvent(store.Event{Kind: store.BanStarted, Record: offender.key.Name, Until: time.UnixMilli(until)})
}

func (b *book) addEvent(event store.Event) {
	event.At = time.UnixMilli(b.now)
	b.events = append(b.events, event)
}

// EncodeEvent returns an event as it is stored, without its ID.
func EncodeEvent(event store.Event) []byte {
	var until int64
	if !event.Until.IsZero() {
		until = event.Until.UnixMilli()
	}
	b := format.AppendInt([]byte{byte(event.Kind)}, event.At.UnixMilli(), 6)
	b = format.AppendInt(b, int64(event.Share), 2)
	b = format.AppendInt(b, event.Capacity, 6)
	b = format.AppendInt(b, event.Amount, 8)
	b = format.AppendInt(b, until, 6)
	b = format.AppendText(b, event.Record)
	b = format.AppendText(b, event.Label)
	return format.AppendText(b, format.CutLabel(event.Limit))
}

// EventItem returns a stored event as an item of the store.EventQueue. Its ID is a digest of the data.
func EventItem(data []byte) store.Item {
	digest := sha256.Sum256(data)
	return store.Item{ID: hex.EncodeToString(digest[:16]), Text: string(data)}
}

// DecodeEvent reads a stored event.
func DecodeEvent(data []byte) (store.Event, error) {
	fields := format.Reader{Rest: data}
	event := store.Event{
		ID:       EventItem(data).ID,
		Kind:     store.EventKind(fields.Int(1)),
		At:       time.UnixMilli(fields.Int(6)),
		Share:    int(fields.Int(2)),
		Capacity: fields.Int(6),
		Amount:   fields.Int(8),
	}
	until := fields.Int(6)
	if until != 0 {
		event.Until = time.UnixMilli(until)
	}
	event.Record = fields.Text()
	event.Label = fields.Text()
	event.Limit = fields.Text()
	if fields.Short {
		return event, ErrUnreadable
	}
	return event, nil
}
