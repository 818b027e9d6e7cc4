package redisstore

import (
	"bytes"
	"encoding/binary"
	"time"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/internal/format"
)

// A request has each of its terms once: the number of limits (1 byte), the details
// with their length (2), and then each limit.

// termsOf returns the index of a charge's terms.
func (r *request) termsOf(c *store.Charge) int64 {
	key := termsKey{terms: c.Terms, notify: c.Notify}
	index, known := r.knownTerms[key]
	if !known {
		index = r.addTerms(c.Terms, c.Notify)
		r.knownTerms[key] = index
	}
	return index
}

// addTerms returns the index of terms that say the same, and adds them if it finds none.
func (r *request) addTerms(terms *store.Terms, notify *store.Notify) int64 {
	start := len(r.terms)
	r.details = appendDetails(r.details[:0], terms, notify)
	r.terms = append(r.terms, byte(len(terms.Limits)))
	r.terms = append(format.AppendInt(r.terms, int64(len(r.details)), 2), r.details...)
	for i := range terms.Limits {
		r.terms = appendLimit(r.terms, &terms.Limits[i], notify, r.now)
	}
	from := 0
	for i, end := range r.termsEnds[:min(len(r.termsEnds), maxTermsCompared)] {
		if bytes.Equal(r.terms[from:end], r.terms[start:]) {
			r.terms = r.terms[:start]
			return int64(i + 1)
		}
		from = end
	}
	r.termsEnds = append(r.termsEnds, len(r.terms))
	return int64(len(r.termsEnds))
}

// appendLimit appends what every call needs of a limit. That ends with a calendar
// window's span, or else with a sliding window's tick and slot width.
func appendLimit(b []byte, limit *store.Limit, notify *store.Notify, now time.Time) []byte {
	period := limit.Period.Milliseconds()
	b = append(binary.LittleEndian.AppendUint32(b, limit.ID()), byte(limit.Window))
	b = appendInts(b, 6, limit.Count, quickCapacity(limit, notify), period)
	if limit.Window == store.Calendar {
		start, end := limit.CalendarSpan(now)
		return appendInts(b, 6, start.UnixMilli(), end.UnixMilli())
	}
	return appendInts(b, 6, format.Tick(period), format.SlotWidth(period))
}

// quickCapacity is the most usage that calls for no event, and for no look at the credit.
func quickCapacity(limit *store.Limit, notify *store.Notify) int64 {
	capacity := limit.Capacity()
	if limit.Beyond == store.BeyondCredit {
		capacity--
	}
	for _, share := range format.Shares(notify, limit) {
		capacity = min(capacity, format.Threshold(limit, share)-1)
	}
	return max(capacity, 0)
}

// appendDetails appends the rest of some terms, which the script reads only if a call needs it.
func appendDetails(b []byte, terms *store.Terms, notify *store.Notify) []byte {
	b = format.AppendInt(b, int64(terms.Slots()), 4)
	b = format.AppendInt(b, terms.Lease.Milliseconds(), 6)
	b = append(b, bit(terms.Concurrent > 0), bit(terms.ShadowConcurrent), bit(notify != nil))
	b = appendInts(b, 6, terms.MaxBackoff.Milliseconds(), terms.Ban.After)
	if terms.Ban.After > 0 {
		within := terms.Ban.Within.Milliseconds()
		b = appendInts(b, 6, within, format.Tick(within), format.SlotWidth(within))
		b = format.AppendInt(b, int64(6*len(terms.Ban.For)), 2)
		for _, length := range terms.Ban.For {
			b = format.AppendInt(b, length.Milliseconds(), 6)
		}
	}
	for i := range terms.Limits {
		limit := &terms.Limits[i]
		b = format.AppendInt(b, limit.Capacity(), 6)
		b = append(b, bit(limit.Shadow), byte(limit.Beyond))
		b = format.AppendInt(b, limit.Cap, 6)
		name := ""
		if notify != nil || terms.Ban.After > 0 {
			name = format.CutLabel(limit.Name)
		}
		b = format.AppendText(b, name)
		shares := format.Shares(notify, limit)
		b = format.AppendInt(b, int64(shareSize*len(shares)), 2)
		for _, share := range shares {
			b = format.AppendInt(b, int64(share), 2)
			b = format.AppendInt(b, format.Threshold(limit, share), 6)
		}
	}
	return b
}
