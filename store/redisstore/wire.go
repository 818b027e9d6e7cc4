package redisstore

import (
	"encoding/binary"
	"errors"
	"slices"
	"time"
	"unsafe"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

// The kinds of transaction, as the script numbers them.
const (
	kindDecide = iota
	kindPeek
	kindSettle
	// kindPlain is a kindDecide that the quick path may try.
	kindPlain
	kindRefund
	kindAmend
)

// The script's statuses, after the three of store.Verdict.
const (
	statusNotHeld = iota + 3
	statusSettled
	statusStale
	statusUnreadable
)

var (
	// errStale says that Redis's clock was outside the calendar window that was
	// sent, so the script left the transaction alone.
	errStale    = errors.New("the clock of Redis keeps jumping between calendar windows")
	errBadReply = errors.New("the script's reply is malformed")
)

// request builds the script's arguments. Numbers are little-endian, durations
// are milliseconds, and indexes start at 1, as in Lua.
type request struct {
	keys       []string
	keyIndex   map[string]int64
	termsIndex map[*store.Terms]int64
	terms      []byte
	txns       []byte
}

func newRequest() *request {
	return &request{keyIndex: map[string]int64{}, termsIndex: map[*store.Terms]int64{}}
}

func (r *request) reset() {
	clear(r.keyIndex)
	clear(r.termsIndex)
	r.keys, r.terms, r.txns = r.keys[:0], r.terms[:0], r.txns[:0]
}

// add appends a transaction. Lua knows no time zones, so calendar windows are
// worked out here, for the best guess of Redis's time.
func (r *request) add(c *call, now time.Time) {
	kind := c.kind
	if kind == kindSettle && c.txn.Refund {
		kind = kindRefund
	}
	if kind == kindDecide && len(c.txn.Charges) <= maxPlainCharges && !slices.ContainsFunc(c.txn.Charges, needsFullPath) {
		kind = kindPlain
	}
	b := binary.LittleEndian.AppendUint64(r.txns, c.txn.Ticket)
	b = ledger.AppendUint(append(b, kind), int64(len(c.txn.Charges)), 2)
	for i := range c.txn.Charges {
		charge := &c.txn.Charges[i]
		b = ledger.AppendUint(appendUints(b, 2, r.key(charge.Record), r.termsAt(charge.Terms, now)), charge.Cost, 6)
		b = ledger.AppendUint(b, r.key(charge.Offender), 2)
		b = ledger.AppendUint(append(b, bit(charge.Holds()), bit(charge.Own), bit(charge.Alternative)), need(c, charge), 6)
	}
	r.txns = b
}

// need carries a refund's date, which is after every charge if it has none.
func need(c *call, charge *store.Charge) int64 {
	switch {
	case !c.txn.Refund:
		return charge.Need
	case c.txn.ChargedAt.IsZero():
		return 1<<48 - 1
	}
	return c.txn.ChargedAt.UnixMilli()
}

// maxPlainCharges bounds the quick path's recursion.
const maxPlainCharges = 64

// needsFullPath passes a charge whose penalties would be in its own record: the
// quick path gives up on a record that has any.
func needsFullPath(c store.Charge) bool {
	return c.Holds() || c.Cost == 0 || c.Need != c.Cost || c.Offender.Name != "" && c.Offender != c.Record
}

func (r *request) key(key store.Key) int64 {
	if key.Name == "" {
		return 0
	}
	index, known := r.keyIndex[key.Name]
	if !known {
		r.keys = append(r.keys, key.Name)
		index = int64(len(r.keys))
		r.keyIndex[key.Name] = index
	}
	return index
}

func (r *request) termsAt(terms *store.Terms, now time.Time) int64 {
	if index, known := r.termsIndex[terms]; known {
		return index
	}
	b := ledger.AppendUint(append(r.terms, byte(len(terms.Limits))), int64(terms.Slots()), 2)
	b = appendUints(append(b, bit(terms.ShadowConcurrent)), 6,
		terms.Lease.Milliseconds(), terms.MaxBackoff.Milliseconds(), terms.Ban.After)
	b = ledger.AppendUint(b, int64(6*len(terms.Ban.For)), 2)
	for _, length := range terms.Ban.For {
		b = ledger.AppendUint(b, length.Milliseconds(), 6)
	}
	for i := range terms.Limits {
		b = appendLimit(b, &terms.Limits[i], now)
	}
	if terms.Ban.After > 0 {
		b = appendLimit(b, &store.Limit{Period: terms.Ban.Within}, now)
	}
	r.terms = b
	index := int64(len(r.termsIndex) + 1)
	r.termsIndex[terms] = index
	return index
}

// appendLimit ends with a sliding window's tick and width, or a calendar window's span.
func appendLimit(b []byte, limit *store.Limit, now time.Time) []byte {
	period := limit.Period.Milliseconds()
	b = append(binary.LittleEndian.AppendUint32(b, limit.ID()), byte(limit.Window), bit(limit.Shadow))
	b = appendUints(b, 6, limit.Count, limit.Capacity(), period)
	if limit.Window == store.Calendar {
		start, end := limit.CalendarSpan(now)
		return appendUints(b, 6, start.UnixMilli(), end.UnixMilli())
	}
	return appendUints(b, 6, ledger.Tick(period), ledger.Width(period))
}

func appendUints(b []byte, size int, numbers ...int64) []byte {
	for _, n := range numbers {
		b = ledger.AppendUint(b, n, size)
	}
	return b
}

func bit(set bool) byte {
	if set {
		return 1
	}
	return 0
}

// reply reads the script's answer, a list of strings. After its time, each
// transaction has either its new records, from the quick path, or a zero byte,
// a status and, after a verdict, the standings.
type reply struct {
	items []string
	// rest is what is unread of the current item.
	rest  []byte
	short bool
}

func (r *reply) next() {
	if r.rest = r.rest[:0]; len(r.items) == 0 {
		r.short = true
		return
	}
	r.rest, r.items = unsafe.Slice(unsafe.StringData(r.items[0]), len(r.items[0])), r.items[1:]
}

func (r *reply) number(size int) int64 {
	if len(r.rest) < size {
		r.short = true
		return 0
	}
	n := ledger.Uint(r.rest[:size])
	r.rest = r.rest[size:]
	return n
}

func (r *reply) flag() bool { return r.number(1) == 1 }

func (r *reply) duration() time.Duration { return time.Duration(r.number(6)) * time.Millisecond }

// answer fills in the result of the next call.
func (r *reply) answer(c *call, now time.Time) {
	c.err = nil
	if r.next(); len(r.rest) > 0 && r.rest[0] != 0 {
		r.admitted(c, now)
		return
	}
	switch status := r.number(2) >> 8; status {
	case statusNotHeld, statusSettled:
		c.settled = status == statusSettled
	case statusStale:
		c.err = errStale
	case statusUnreadable:
		c.err = ledger.ErrUnreadable
	default:
		c.outcome = store.Outcome{Verdict: store.Verdict(status), Now: now, Standings: store.NewStandings(c.txn.Charges)}
		for i := range c.outcome.Standings {
			r.standing(&c.outcome.Standings[i])
		}
	}
	if r.short {
		c.err = errBadReply
	}
}

func (r *reply) admitted(c *call, now time.Time) {
	c.outcome = store.Outcome{Verdict: store.Admitted, Now: now, Standings: store.NewStandings(c.txn.Charges)}
	for i := range c.txn.Charges {
		if i > 0 {
			r.next()
		}
		if ledger.Report(r.rest, c.txn.Charges[i].Terms, now, &c.outcome.Standings[i]) != nil || r.short {
			c.err = errBadReply
		}
	}
}

func (r *reply) standing(s *store.Standing) {
	if notable := r.flag(); notable {
		s.NoFreeSlot, s.Offence, s.Ban, s.Backoff = r.flag(), r.flag(), r.duration(), r.duration()
	}
	for i := range s.Limits {
		s.Limits[i] = store.Usage{Used: r.number(6), Reset: r.duration(), Wait: r.duration(), Spent: r.flag()}
	}
}
