package redisstore

import (
	"encoding/binary"
	"time"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/internal/format"
	"github.com/plangate/plangate/store/ledger"
)

// request builds the script's arguments. Numbers are little-endian, durations
// are milliseconds, and indexes start at 1, as in Lua.
//
// A call is a head, some steps and a body. The head has the number of steps (1
// byte) and the body's length (4). The steps are for the quick path: a decision that
// may take it has one for each charge. A step has a record, its terms and its
// credit (2 each), and a cost (6). A record of 0 is none.
// The body is for the full path.
//
// An item's head has the place in calls of the decision that must be admitted (4; 0 for none),
// the place in otherKeys of its queue's first two keys (2), and its wait (6).
type request struct {
	// now is the best guess of Redis's time. Lua knows no time zones, so calendar
	// windows are worked out here.
	now time.Time
	// deadline is when the caller stops waiting, on our clock.
	deadline time.Time
	head     []byte
	// keys are the records, and otherKeys all else that the script may touch.
	keys, otherKeys []string
	keyIndex        map[string]int64
	// kept has a byte for each key: evictable or one of its kin.
	kept []byte

	terms []byte
	// termsEnds has where each of the terms ends.
	termsEnds []int
	// knownTerms saves encoding the same terms for each call.
	knownTerms map[termsKey]int64
	details    []byte

	calls []byte
	// chargeKeys has the keys of each charge of the present call.
	chargeKeys []chargeKeys

	items     []*store.Item
	itemHeads []byte
	// queue is that of the latest item, and queuePlace where its keys are.
	queue      *queue
	queuePlace int
}

// chargeKeys has the indexes of a charge's records, and 0 for each that it lacks.
type chargeKeys struct{ record, offender, credit int64 }

type termsKey struct {
	terms  *store.Terms
	notify *store.Notify
}

const (
	callHeadSize = 1 + 4
	stepSize     = 3*2 + 6
	fundsSize    = 4 * 8
	itemHeadSize = 4 + 2 + 6
	// shareSize is a percentage of a limit, and the usage that reaches it.
	shareSize = 2 + 6
	// maxSteps bounds the search for charges that share a record.
	maxSteps = 64
	// maxTermsCompared bounds the search for earlier terms that say the same.
	maxTermsCompared = 16
)

// Whether Redis may evict a record.
const (
	evictable = iota
	keptByClass
	// keptByName is for a record whose name shows a scan that it is to be kept.
	keptByName
)

func newRequest() *request {
	return &request{keyIndex: map[string]int64{}, knownTerms: map[termsKey]int64{}}
}

func (r *request) reset(now time.Time) {
	clear(r.keyIndex)
	clear(r.knownTerms)
	r.now = now
	r.keys = r.keys[:0]
	r.otherKeys = r.otherKeys[:0]
	r.kept = r.kept[:0]
	r.terms = r.terms[:0]
	r.termsEnds = r.termsEnds[:0]
	r.calls = r.calls[:0]
	clear(r.items)
	r.items = r.items[:0]
	r.itemHeads = r.itemHeads[:0]
	r.queue = nil
}

func (r *request) add(c *call) {
	if c.operation == opPut {
		r.addItems(c, 0)
		return
	}
	head := len(r.calls)
	r.addItems(c, head+1)
	r.calls = append(r.calls, make([]byte, callHeadSize)...)
	r.findKeys(c.txn.Charges)
	steps := 0
	if c.operation == opDecide {
		steps = r.addSteps(c.txn.Charges)
	}
	body := len(r.calls)
	r.addBody(c)
	r.otherKeys = append(r.otherKeys, c.moreKeys...)
	r.calls[head] = byte(steps)
	binary.LittleEndian.PutUint32(r.calls[head+1:], uint32(len(r.calls)-body))
}

func (r *request) addItems(c *call, decision int) {
	for i := range c.items {
		if c.queue != r.queue {
			r.queue = c.queue
			r.queuePlace = len(r.otherKeys) + 1
			r.otherKeys = append(r.otherKeys, c.queue.due, c.queue.texts)
		}
		r.items = append(r.items, &c.items[i])
		r.itemHeads = format.AppendInt(r.itemHeads, int64(decision), 4)
		r.itemHeads = format.AppendInt(r.itemHeads, int64(r.queuePlace), 2)
		r.itemHeads = format.AppendInt(r.itemHeads, max(c.items[i].Wait.Milliseconds(), 0), 6)
	}
}

func (r *request) findKeys(charges []store.Charge) {
	r.chargeKeys = r.chargeKeys[:0]
	for i := range charges {
		c := &charges[i]
		keys := chargeKeys{record: r.key(c.Record), credit: r.optionalKey(c.Credit)}
		keys.offender = keys.record
		if c.Offender.Name != c.Record.Name {
			keys.offender = r.optionalKey(c.Offender)
		}
		r.chargeKeys = append(r.chargeKeys, keys)
	}
}

// addSteps adds a step for each charge, or none if any needs the full path. It returns their number.
func (r *request) addSteps(charges []store.Charge) int {
	if len(charges) > maxSteps {
		return 0
	}
	for i := range charges {
		if !isSimple(&charges[i]) || r.sharesRecord(i) {
			return 0
		}
	}
	for i := range charges {
		c, keys := &charges[i], r.chargeKeys[i]
		r.calls = appendInts(r.calls, 2, keys.record, r.termsOf(c), keys.credit)
		r.calls = format.AppendInt(r.calls, c.Cost, 6)
	}
	return len(charges)
}

// sharesRecord reports whether a record that a charge's step would write has a second use in the call.
func (r *request) sharesRecord(place int) bool {
	own := r.chargeKeys[place]
	for i, other := range r.chargeKeys {
		if i != place && (other.has(own.record) || other.has(own.credit)) {
			return true
		}
	}
	return false
}

func (k chargeKeys) has(key int64) bool {
	return key != 0 && (key == k.record || key == k.offender || key == k.credit)
}

// isSimple reports whether the quick path may try a charge. Its penalties must be
// in its own record: the quick path gives up on a record that has any.
func isSimple(c *store.Charge) bool {
	ownPenalties := c.Offender.Name == "" || c.Offender.Name == c.Record.Name
	isPlain := !c.Holds() && c.Funding == store.OwnCredit && c.Label == ""
	return isPlain && c.Cost > 0 && c.Need <= c.Cost && ownPenalties
}

func (r *request) addBody(c *call) {
	b := r.calls
	b = append(b, byte(c.operation))
	switch c.operation {
	case opAmend:
		b = r.appendAmendment(b, c.change)
	case opRefund:
		b = format.AppendInt(b, format.RefundTime(c.chargedAt), 6)
		b = r.appendCharges(b, c)
	default:
		b = binary.LittleEndian.AppendUint64(b, c.txn.Ticket)
		b = r.appendCharges(b, c)
	}
	r.calls = b
}

// appendAmendment ends with the counts, as the script reads those one by one.
func (r *request) appendAmendment(b []byte, c *recordChange) []byte {
	change := &c.amendment
	limits := make([]store.Limit, len(change.Counts))
	for i := range change.Counts {
		limits[i] = change.Counts[i].Limit
	}
	b = appendInts(b, 2, r.key(c.key), r.addTerms(&store.Terms{Limits: limits}, nil))
	b = append(b, bit(change.Reset), bit(change.Pardon), bit(change.Notify), bit(change.Funds != nil))
	b = format.AppendInt(b, change.BanFor.Milliseconds(), 6)
	if change.Funds != nil {
		b = appendInts(b, 8, change.Funds.Added, change.Funds.SeenAdded, change.Funds.Used, change.Funds.SeenUsed)
	}
	for i := range change.Counts {
		count := &change.Counts[i]
		b = appendInts(b, 6, count.Seen, max(count.Credit, 0), max(count.Overage, 0))
		b = append(b, ledger.EncodeCounter(count, r.now)...)
	}
	if c.isByOperator() {
		r.declareSet(c.key)
	}
	return b
}

func (r *request) appendCharges(b []byte, c *call) []byte {
	b = format.AppendInt(b, int64(len(c.txn.Charges)), 2)
	for i := range c.txn.Charges {
		charge := &c.txn.Charges[i]
		keys := r.chargeKeys[i]
		b = appendInts(b, 2, keys.record, keys.offender, keys.credit, r.termsOf(charge))
		b = appendInts(b, 6, charge.Cost, charge.Need, charge.Reserve)
		b = append(b, byte(charge.Lease), bit(charge.Own), byte(charge.Funding))
		b = format.AppendInt(b, groupNumber(charge, i), 4)
		b = format.AppendText(b, format.CutLabel(charge.Label))
		if charge.Holds() || c.operation == opSettle || c.operation == opRenew {
			r.declareSet(charge.Record)
		}
	}
	return b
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
		r.kept = append(r.kept, keeping(key))
		index = int64(len(r.keys))
		r.keyIndex[key.Name] = index
	}
	return index
}

func keeping(key store.Key) byte {
	switch {
	case key.Class == store.ByAnyone:
		return evictable
	case store.KeyOf(key.Name).Class == store.ByAnyone:
		return keptByClass
	}
	return keptByName
}

func (r *request) optionalKey(key store.Key) int64 {
	if key.Name == "" {
		return 0
	}
	return r.key(key)
}

// declareSet names a record's set where a call is likely to use it. The script asks
// for any other key beside a record when it needs it: while a cluster moves a slot,
// a call that names a key which does not exist has to wait for the move.
func (r *request) declareSet(record store.Key) {
	r.otherKeys = append(r.otherKeys, record.Name+setSuffix)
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
