package redisstore

import (
	"bytes"
	"encoding/binary"
	"slices"
	"time"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/internal/format"
)

// request builds the script's arguments. Numbers are little-endian, durations
// are milliseconds, and indexes start at 1, as in Lua.
//
// A call is a head, some steps and a body. The head has the number of steps (1
// byte) and the body's length (4). The steps are for the quick path: each adds a
// cost (6) to a record (2) under some terms (2). The body is for the full path,
// which runs if there are no steps or one of them is not simple after all.
type request struct {
	// now is the best guess of Redis's time. Lua knows no time zones, so calendar
	// windows are worked out here.
	now time.Time
	// inCluster has the request name the sets that it may use, as Redis then
	// makes sure that they are on the same server as their records.
	inCluster bool

	keys     []string
	keyIndex map[string]int64
	// kept has a byte for each key: 1 if its record must not be evictable.
	kept []byte

	terms []byte
	// termsEnds has where each of the terms ends.
	termsEnds []int
	// knownTerms saves encoding the same terms for each call.
	knownTerms map[termsKey]int64
	details    []byte

	calls []byte
}

type termsKey struct {
	terms  *store.Terms
	notify *store.Notify
	// keep is set in place of terms for a daily record's total.
	keep time.Duration
}

const (
	callHeadSize = 1 + 4
	stepSize     = 2 + 2 + 6
	// shareSize is a percentage of a limit, and the usage that reaches it.
	shareSize = 2 + 6
	// maxSteps bounds the quick path's recursion.
	maxSteps = 64
	// maxTermsCompared bounds the search for earlier terms that say the same.
	maxTermsCompared = 16
)

// What a charge holds.
const (
	holdsNothing = iota
	holdsSlot
	holdsReserve
)

// How a hold is followed.
const (
	notFollowed = iota
	followed
	refundUnclaimed
)

func newRequest() *request {
	return &request{keyIndex: map[string]int64{}, knownTerms: map[termsKey]int64{}}
}

func (r *request) reset(now time.Time) {
	clear(r.keyIndex)
	clear(r.knownTerms)
	r.now = now
	r.keys = r.keys[:0]
	r.kept = r.kept[:0]
	r.terms = r.terms[:0]
	r.termsEnds = r.termsEnds[:0]
	r.calls = r.calls[:0]
}

func (r *request) add(c *call) {
	head := len(r.calls)
	r.calls = append(r.calls, make([]byte, callHeadSize)...)
	steps := 0
	if c.operation == opDecide {
		steps = r.addSteps(c.txn.Charges)
	}
	body := len(r.calls)
	r.addBody(c)
	r.calls[head] = byte(steps)
	binary.LittleEndian.PutUint32(r.calls[head+1:], uint32(len(r.calls)-body))
}

// addSteps adds a step for each charge and for each daily record, or none at all
// if the charges need the full path. It returns their number.
func (r *request) addSteps(charges []store.Charge) int {
	start := len(r.calls)
	keys := make([]int64, 0, maxSteps)
	addStep := func(key, terms, cost int64) bool {
		if len(keys) == maxSteps || slices.Contains(keys, key) {
			return false
		}
		keys = append(keys, key)
		r.calls = format.AppendInt(appendInts(r.calls, 2, key, terms), cost, 6)
		return true
	}
	for i := range charges {
		c := &charges[i]
		added := isSimple(c) && addStep(r.key(c.Record), r.termsOf(c), c.Cost)
		if added && c.Daily.Record.Name != "" {
			added = addStep(r.key(c.Daily.Record), r.dailyTerms(c.Daily), c.Cost)
		}
		if !added {
			r.calls = r.calls[:start]
			return 0
		}
	}
	return len(keys)
}

// isSimple reports whether the quick path may try a charge. Its penalties must be
// in its own record: the quick path gives up on a record that has any.
func isSimple(c *store.Charge) bool {
	ownPenalties := c.Offender.Name == "" || c.Offender.Name == c.Record.Name
	return !c.Holds() && c.Cost > 0 && c.Need <= c.Cost && ownPenalties && c.Label == "" && c.Daily.Model == ""
}

func (r *request) addBody(c *call) {
	b := append(r.calls, byte(c.operation))
	switch c.operation {
	case opAmend:
		change := c.change.amendment
		b = format.AppendInt(b, r.key(c.change.key), 2)
		b = append(b, bit(change.Reset), bit(change.Pardon), bit(change.Notify))
		b = format.AppendInt(b, change.BanFor.Milliseconds(), 6)
		r.declareSet(c.change.key)
	case opAddCredit:
		b = format.AppendInt(b, r.key(c.change.key), 2)
		b = format.AppendInt(b, c.change.deposit.Amount, 8)
		b = format.AppendText(b, c.change.deposit.ID)
		r.declareSet(c.change.key)
	case opRefund:
		b = format.AppendInt(b, format.RefundTime(c.chargedAt), 6)
		b = r.appendCharges(b, c)
	default:
		b = binary.LittleEndian.AppendUint64(b, c.txn.Ticket)
		b = r.appendCharges(b, c)
	}
	r.calls = b
}

func (r *request) appendCharges(b []byte, c *call) []byte {
	b = format.AppendInt(b, int64(len(c.txn.Charges)), 2)
	for i := range c.txn.Charges {
		charge := &c.txn.Charges[i]
		b = appendInts(b, 2, r.key(charge.Record), r.optionalKey(charge.Offender), r.optionalKey(charge.Credit),
			r.optionalKey(charge.Daily.Record), r.termsOf(charge))
		b = appendInts(b, 6, charge.Cost, charge.Need)
		b = append(b, holdKind(charge), followKind(charge), bit(charge.Own))
		b = appendInts(b, 4, groupNumber(charge, i), int64(charge.Daily.Keep/time.Second))
		b = format.AppendText(b, format.CutLabel(charge.Daily.Model))
		b = format.AppendText(b, format.CutLabel(charge.Label))
		if charge.Holds() || c.operation == opSettle || c.operation == opRenew {
			r.declareSet(charge.Record)
		}
	}
	return b
}

func holdKind(c *store.Charge) byte {
	switch {
	case c.Hold:
		return holdsReserve
	case c.Slot:
		return holdsSlot
	}
	return holdsNothing
}

func followKind(c *store.Charge) byte {
	switch {
	case !c.Followed:
		return notFollowed
	case c.RefundUnclaimed:
		return refundUnclaimed
	}
	return followed
}

// groupNumber is 0 unless the charge is an alternative. One with no Group gets a number of its own.
func groupNumber(c *store.Charge, place int) int64 {
	switch {
	case !c.Alternative:
		return 0
	case c.Group != 0:
		return int64(c.Group)
	}
	return 1<<16 + int64(place)
}

// key returns a record's index, and adds its name to the keys if it is new.
func (r *request) key(key store.Key) int64 {
	index, known := r.keyIndex[key.Name]
	if !known {
		r.keys = append(r.keys, key.Name)
		r.kept = append(r.kept, bit(key.Class != store.ByAnyone))
		index = int64(len(r.keys))
		r.keyIndex[key.Name] = index
	}
	return index
}

func (r *request) optionalKey(key store.Key) int64 {
	if key.Name == "" {
		return 0
	}
	return r.key(key)
}

func (r *request) declareSet(record store.Key) {
	// A name with no hash tag shares its slot with no other.
	if r.inCluster && store.Owner(record.Name) != record.Name {
		r.key(store.Key{Name: record.Name + setSuffix})
	}
}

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

// dailyTerms returns the index of terms that count a day's total.
func (r *request) dailyTerms(daily store.Daily) int64 {
	key := termsKey{keep: daily.Keep}
	index, known := r.knownTerms[key]
	if !known {
		index = r.addTerms(&store.Terms{Limits: []store.Limit{daily.Total()}}, nil)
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

// appendLimit appends what both paths need of a limit. That ends with a calendar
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

// appendDetails appends what only the full path needs of some terms.
func appendDetails(b []byte, terms *store.Terms, notify *store.Notify) []byte {
	b = format.AppendInt(b, int64(terms.Slots()), 4)
	b = format.AppendInt(b, int64(format.ListLimit(terms.Concurrent)), 2)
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

// appendInts appends each number in size bytes.
func appendInts(b []byte, size int, numbers ...int64) []byte {
	for _, n := range numbers {
		b = format.AppendInt(b, n, size)
	}
	return b
}

func bit(set bool) byte {
	if set {
		return 1
	}
	return 0
}
