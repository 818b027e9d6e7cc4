package ledger

import (
	"encoding/binary"
	"time"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/internal/format"
)

// Followed holds, and all holds of a record that has many, are in the record's
// set. Each has two members there: one to find it by its ticket, and one to find
// it when it is due. The record itself keeps only their totals, so the cost of a
// hold does not depend on how many there are.

// holdTotals is the entry format.IDHoldSet. It is absent while the set has no hold.
type holdTotals struct {
	expires int64
	// reserves is the sum over the holds that take a slot, and nextDue a time
	// before which none is due.
	reserves, nextDue int64
	// count is of all holds, and slots of those that take one.
	count, slots int64
	// A hold is counted if its generation is from firstGeneration to generation,
	// and takes a slot only if it is generation. A reset starts a new generation.
	// The first is the entry's time of creation, which tells the holds of an
	// earlier entry, expired or evicted, apart.
	firstGeneration, generation int64
	// latestReserve is when the newest reserve was charged.
	latestReserve int64
}

// totals returns zeros if the set has no hold.
func (r *record) totals() holdTotals {
	e := r.find(format.IDHoldSet)
	if e == nil || e.expires == 0 {
		return holdTotals{}
	}
	tail := format.Reader{Rest: e.tail}
	return holdTotals{
		expires: e.expires, reserves: e.used, nextDue: e.mark,
		count: tail.Int(4), slots: tail.Int(4),
		firstGeneration: tail.Int(6), generation: tail.Int(6), latestReserve: tail.Int(6),
	}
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
	tail = format.AppendInt(tail, t.firstGeneration, 6)
	tail = format.AppendInt(tail, t.generation, 6)
	tail = format.AppendInt(tail, t.latestReserve, 6)
	*e = entry{id: e.id, expires: t.expires, used: t.reserves, mark: t.nextDue, tail: tail}
}

// setHold is a hold in a record's set.
type setHold struct {
	ticket uint64
	// state is format.Leased or one of its kin, which say what happens when the hold is due.
	state                               int64
	chargedAt, reserve, due, generation int64
	// daily is kept only while the hold is unclaimed, for its refund.
	daily store.Daily

	// storedMembers are those that the set has now; none for a new hold.
	storedMembers  []string
	changed, ended bool
}

func (t *holdTotals) counts(h *setHold) bool {
	return t.count > 0 && h.generation >= t.firstGeneration && h.generation <= t.generation
}

func (t *holdTotals) givesSlotTo(h *setHold) bool {
	return t.count > 0 && h.generation == t.generation && h.state <= format.Unclaimed
}

// include adds a hold to the totals. Each change of a hold stands between exclude and include.
func (t *holdTotals) include(h *setHold) {
	h.changed = true
	t.count++
	t.nextDue = min(t.nextDue, h.due)
	if h.state <= format.Unclaimed {
		t.expires = max(t.expires, h.due+store.SettleWithin.Milliseconds())
	} else {
		t.expires = max(t.expires, h.due)
	}
	if t.givesSlotTo(h) {
		t.slots++
		t.reserves = min(t.reserves+h.reserve, format.MaxSum)
		if h.reserve > 0 {
			t.latestReserve = max(t.latestReserve, h.chargedAt)
		}
	}
}

func (t *holdTotals) exclude(h *setHold) {
	h.changed = true
	if t.givesSlotTo(h) {
		t.slots = max(t.slots-1, 0)
		t.reserves = max(t.reserves-h.reserve, 0)
	}
	t.count--
}

func (r *record) addToSet(h *setHold, now int64) {
	totals := r.totals()
	if totals.count == 0 {
		totals = holdTotals{nextDue: format.EndOfTime, firstGeneration: now, generation: now}
	}
	h.generation = totals.generation
	totals.include(h)
	r.setTotals(totals)
	r.holds = append(r.holds, h)
}

// findInSet returns a ticket's hold, or nil.
func (b *book) findInSet(r *record, ticket uint64) *setHold {
	prefix := string(binary.LittleEndian.AppendUint64([]byte(format.HoldMember), ticket))
	members := b.sets().Members(r.key, prefix, prefix+"\xff", 1)
	if len(members) == 0 || len(members[0]) < format.SetHoldSize {
		return nil
	}
	fields := format.Reader{Rest: []byte(members[0][len(prefix):])}
	h := &setHold{
		ticket: ticket, state: fields.Int(1),
		chargedAt: fields.Int(6), reserve: fields.Int(6), due: fields.Int(6), generation: fields.Int(6),
	}
	if len(fields.Rest) > 0 {
		h.daily.Keep = time.Duration(fields.Int(4)) * time.Second
		h.daily.Record = store.Key{Name: fields.Text(), Class: store.Pinned}
		h.daily.Model = fields.Text()
	}
	h.storedMembers = []string{members[0], dueMember(h.due, ticket)}
	r.holds = append(r.holds, h)
	return h
}

func (h *setHold) member() string {
	b := binary.LittleEndian.AppendUint64([]byte(format.HoldMember), h.ticket)
	b = append(b, byte(h.state))
	for _, n := range []int64{h.chargedAt, h.reserve, h.due, h.generation} {
		b = format.AppendInt(b, n, 6)
	}
	if h.state == format.Unclaimed && h.daily.Record.Name != "" {
		b = format.AppendInt(b, int64(h.daily.Keep/time.Second), 4)
		b = format.AppendText(b, h.daily.Record.Name)
		b = format.AppendText(b, format.CutLabel(h.daily.Model))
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

// memberChanges says how the set must change to match the holds. No member is in both lists.
func (r *record) memberChanges() (remove, add []string) {
	if r.deposit != "" {
		add = append(add, r.deposit)
	}
	for _, h := range r.holds {
		if !h.changed {
			continue
		}
		if h.ended {
			remove = append(remove, h.storedMembers...)
			continue
		}
		for i, member := range []string{h.member(), dueMember(h.due, h.ticket)} {
			if h.storedMembers == nil {
				add = append(add, member)
			} else if h.storedMembers[i] != member {
				remove = append(remove, h.storedMembers[i])
				add = append(add, member)
			}
		}
	}
	return remove, add
}
