package ledger

import (
	"encoding/binary"
	"slices"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/internal/format"
)

// The holds of a record are in its set. Each has two members there: one to find it
// by its ticket, and one to find it when it is due. The record itself keeps only
// their totals, so the cost of a hold does not depend on how many there are.

// hold is a request in flight, as one record keeps it.
type hold struct {
	ticket             uint64
	chargedAt, reserve int64
	// due is when the lease lapses or, once it has, when the hold is forgotten.
	due    int64
	lapsed bool
	// refunds says that the reserve is given back when the lease lapses.
	refunds bool
	// funding is that of the charge which made the hold.
	funding store.Funding
	// since is that of the totals which count the hold.
	since int64

	// storedMembers are those that the set has now; none for a new hold.
	storedMembers []string
	ended         bool
}

// charged is what of the reserve is charged now.
func (h *hold) charged() int64 {
	if h.lapsed && h.refunds {
		return 0
	}
	return h.reserve
}

// holdTotals is the entry format.IDHoldSet. It is absent while the set has no hold.
type holdTotals struct {
	expires int64
	// count is of all holds. slots and reserves are of those that have not lapsed.
	count, slots, reserves int64
	// nextDue is a time before which no hold is due.
	nextDue int64
	// latestReserve is when the newest reserve was charged.
	latestReserve int64
	// since is when the totals began. A set may have holds from before, if its
	// record has expired or was evicted.
	since int64
}

// totals returns zeros if the set has no hold.
func (r *record) totals() holdTotals {
	e := r.find(format.IDHoldSet)
	if e == nil || e.expires == 0 {
		return holdTotals{}
	}
	tail := format.Reader{Rest: e.tail}
	t := holdTotals{expires: e.expires, reserves: e.used, nextDue: e.mark}
	t.count = tail.Int(4)
	t.slots = tail.Int(4)
	t.since = tail.Int(6)
	tail.Bytes(6)
	t.latestReserve = tail.Int(6)
	return t
}

func (r *record) setTotals(t holdTotals) {
	r.changed = true
	e := r.entry(format.IDHoldSet)
	if t.count <= 0 {
		e.clear()
		return
	}
	tail := make([]byte, 0, format.HoldSetSize)
	tail = format.AppendInt(tail, t.count, 4)
	tail = format.AppendInt(tail, t.slots, 4)
	tail = format.AppendInt(tail, t.since, 6)
	tail = format.AppendInt(tail, t.since, 6)
	tail = format.AppendInt(tail, t.latestReserve, 6)
	*e = entry{id: e.id, expires: t.expires, used: t.reserves, mark: t.nextDue, tail: tail}
}

func (t *holdTotals) counts(h *hold) bool { return t.count > 0 && h.since >= t.since }

// include adds a hold to the totals. Each change of a hold stands between exclude and include.
func (t *holdTotals) include(h *hold) {
	t.count++
	t.nextDue = min(t.nextDue, h.due)
	if h.lapsed {
		t.expires = max(t.expires, h.due)
		return
	}
	keep := store.SettleWithin.Milliseconds()
	if h.refunds {
		keep = format.RefundWithin
	}
	t.expires = max(t.expires, h.due+keep)
	t.slots++
	t.reserves = min(t.reserves+h.reserve, format.MaxSum)
	if h.reserve > 0 {
		t.latestReserve = max(t.latestReserve, h.chargedAt)
	}
}

func (t *holdTotals) exclude(h *hold) {
	t.count--
	if !h.lapsed {
		t.slots = max(t.slots-1, 0)
		t.reserves = max(t.reserves-h.reserve, 0)
	}
}

func (r *record) addHold(h *hold, now int64) {
	totals := r.totals()
	if totals.count == 0 {
		totals = holdTotals{nextDue: format.EndOfTime, since: now}
	}
	h.since = totals.since
	totals.include(h)
	r.setTotals(totals)
	r.holds = append(r.holds, h)
}

// readHold returns the hold that the record's set has for a ticket, or nil.
func (b *book) readHold(r *record, ticket uint64) *hold {
	prefix := string(binary.LittleEndian.AppendUint64([]byte(format.HoldMember), ticket))
	members := b.members(r, prefix, prefix+"\xff", 1)
	if len(members) == 0 {
		return nil
	}
	return r.openHold(members[0])
}

// openHold reads a member. What the call changes in the hold is saved with the record.
func (r *record) openHold(member string) *hold {
	fields := format.Reader{Rest: []byte(member[len(format.HoldMember):])}
	h := &hold{ticket: uint64(fields.Int(8))}
	flags := fields.Int(1)
	h.refunds = flags&format.HoldRefunds != 0
	h.lapsed = flags&format.HoldLapsed != 0
	h.funding = store.Funding(flags / format.HoldFunding)
	h.chargedAt = fields.Int(6)
	h.reserve = fields.Int(6)
	h.due = fields.Int(6)
	h.since = fields.Int(6)
	// Format 2 may go on with a day, which no longer counts.
	h.storedMembers = []string{member, dueMember(h.due, h.ticket)}
	r.holds = append(r.holds, h)
	return h
}

func (h *hold) member() string {
	flags := byte(h.funding) * format.HoldFunding
	if h.refunds {
		flags |= format.HoldRefunds
	}
	if h.lapsed {
		flags |= format.HoldLapsed
	}
	b := binary.LittleEndian.AppendUint64([]byte(format.HoldMember), h.ticket)
	b = append(b, flags)
	for _, n := range []int64{h.chargedAt, h.reserve, h.due, h.since} {
		b = format.AppendInt(b, n, 6)
	}
	return string(b)
}

// duePrefix sorts after the members of all holds that are due before a time.
func duePrefix(due int64) string {
	return format.DueMember + string(binary.BigEndian.AppendUint64(nil, uint64(due))[2:])
}

func dueMember(due int64, ticket uint64) string {
	return string(binary.LittleEndian.AppendUint64([]byte(duePrefix(due)), ticket))
}

func parseDueMember(member string) (due int64, ticket uint64) {
	var fields [16]byte
	copy(fields[2:], member[len(format.DueMember):])
	return int64(binary.BigEndian.Uint64(fields[:8])), binary.LittleEndian.Uint64(fields[8:])
}

// memberChanges says how the set must change to match the record. No member is in both lists.
func (r *record) memberChanges() (remove, add []string) {
	for _, h := range r.holds {
		var wanted []string
		if !h.ended {
			wanted = []string{h.member(), dueMember(h.due, h.ticket)}
		}
		for _, member := range h.storedMembers {
			if !slices.Contains(wanted, member) {
				remove = append(remove, member)
			}
		}
		for _, member := range wanted {
			if !slices.Contains(h.storedMembers, member) {
				add = append(add, member)
			}
		}
	}
	return remove, add
}
