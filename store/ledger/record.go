package ledger

import (
	"encoding/binary"
	"slices"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/internal/format"
)

// entry is one counter, penalty or other part of a record. It counts for nothing
// from expires on. What the other fields mean depends on its ID.
type entry struct {
	id                  uint32
	expires, used, mark int64
	// tail may share memory with stored bytes, so it is replaced and never written to.
	tail []byte
}

func (e *entry) clear() { *e = entry{id: e.id} }

func (e *entry) isLimit() bool { return e.id >= format.FirstLimitID }

// record is the decoded state under one key.
type record struct {
	key store.Key
	// entries are pointers, as callers keep them while others are added.
	entries []*entry
	// list has the holds that an earlier format listed in the record itself.
	list entry
	// holds has those of the record's set that this call has looked at or made.
	holds []*hold
	// claimed is what the charges assessed so far need of a balance.
	claimed int64

	changed, unreadable bool
}

// decode reads the entries that are live at now. Empty data is an empty record.
func (r *record) decode(data []byte, now int64) error {
	if len(data) == 0 {
		return nil
	}
	if data[0] != format.Version {
		return ErrUnreadable
	}
	data = data[1:]
	for len(data) > 0 {
		if len(data) < format.EntrySize {
			return ErrUnreadable
		}
		e := entry{
			id:      binary.LittleEndian.Uint32(data),
			expires: format.Int(data[4:10]),
			used:    format.Int(data[10:17]),
			mark:    format.Int(data[17:23]),
		}
		length := int(format.Int(data[23:25]))
		data = data[format.EntrySize:]
		if length > len(data) {
			return ErrUnreadable
		}
		if e.id == format.IDHoldList {
			length = len(data)
		}
		e.tail = data[:length:length]
		data = data[length:]
		switch {
		case !e.tailIsWhole():
			return ErrUnreadable
		case e.expires <= now:
			continue
		case e.id == format.IDHoldList:
			r.list = e
		default:
			*r.addEntry() = e
		}
	}
	return nil
}

func (e *entry) tailIsWhole() bool {
	switch e.id {
	case format.IDHoldList:
		return len(e.tail)%format.ListedHoldSize == 0
	case format.IDHoldSet:
		return len(e.tail) == format.HoldSetSize
	case format.IDLabel, format.IDBanCause, format.IDMember, format.IDDailyRow:
		return true
	}
	if format.TailShape(e.id) == 0 {
		return slotsAreWhole(e.tail)
	}
	return len(e.tail)%format.PairSize == 0
}

// expiry is when the last entry expires. A label keeps no record alive.
func (r *record) expiry() int64 {
	expires := r.list.expires
	for _, e := range r.entries {
		if e.id != format.IDLabel {
			expires = max(expires, e.expires)
		}
	}
	return expires
}

// encode returns the live entries and when the last expires, or nil if none is live.
func (r *record) encode(now int64) (data []byte, expires int64) {
	expires = r.expiry()
	if expires <= now {
		return nil, 0
	}
	size := 1 + r.list.size(now)
	for _, e := range r.entries {
		if e.id == format.IDLabel {
			e.expires = expires
		}
		size += e.size(now)
	}
	data = append(make([]byte, 0, size), format.Version)
	for _, e := range r.entries {
		if e.expires > now {
			data = e.appendTo(data, len(e.tail))
		}
	}
	// The list comes last and runs to the end, as it can outgrow two bytes of length.
	if r.list.expires > now {
		data = r.list.appendTo(data, 0)
	}
	return data, expires
}

func (e *entry) size(now int64) int {
	if e.expires <= now {
		return 0
	}
	return format.EntrySize + len(e.tail)
}

func (e *entry) appendTo(data []byte, length int) []byte {
	data = binary.LittleEndian.AppendUint32(data, e.id)
	data = format.AppendInt(data, e.expires, 6)
	data = format.AppendInt(data, e.used, 7)
	data = format.AppendInt(data, e.mark, 6)
	data = format.AppendInt(data, int64(length), 2)
	return append(data, e.tail...)
}

// find returns the entry with this ID, or nil.
func (r *record) find(id uint32) *entry {
	for _, e := range r.entries {
		if e.id == id {
			return e
		}
	}
	return nil
}

// entry returns the entry with this ID, and adds an expired one if there is none.
func (r *record) entry(id uint32) *entry {
	e := r.find(id)
	if e == nil {
		e = r.addEntry()
		e.id = id
	}
	return e
}

// addEntry appends a zeroed entry. It reuses one from the record's last use if it can.
func (r *record) addEntry() *entry {
	n := len(r.entries)
	if n < cap(r.entries) && r.entries[:n+1][n] != nil {
		r.entries = r.entries[:n+1]
		*r.entries[n] = entry{}
	} else {
		r.entries = append(r.entries, new(entry))
	}
	return r.entries[n]
}

// arrange puts the entries of some limits first, in their order, and the others
// keep theirs. The Redis script has a quick path for such records.
func (r *record) arrange(limits []store.Limit) {
	for i := range limits {
		e := r.entry(limits[i].ID())
		from := slices.Index(r.entries, e)
		copy(r.entries[i+1:from+1], r.entries[i:from])
		r.entries[i] = e
	}
}

// pair is an item of a tail that lists times with amounts.
type pair struct{ time, amount int64 }

func readPairs(tail []byte) []pair {
	pairs := make([]pair, 0, len(tail)/format.PairSize+1)
	for item := range slices.Chunk(tail, format.PairSize) {
		pairs = append(pairs, pair{time: format.Int(item[:6]), amount: format.Int(item[6:])})
	}
	return pairs
}

func writePairs(pairs []pair) []byte {
	tail := make([]byte, 0, len(pairs)*format.PairSize)
	for _, p := range pairs {
		tail = format.AppendInt(tail, p.time, 6)
		tail = format.AppendInt(tail, p.amount, 7)
	}
	return tail
}
