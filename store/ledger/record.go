package ledger

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/plangate/plangate/store"
)

// version is a record's first byte. docs/storage.md describes the format.
const version = 1

// The IDs of entries that are not a limit's counter.
const (
	idHolds = iota
	idOffences
	idBan
	idBackoff
	idOperatorBan
)

const (
	entrySize = 4 + 6 + 7 + 6 + 2
	slotSize  = 6 + 7
	holdSize  = 8 + 6 + 6
)

// ErrUnreadable says that a record is damaged, or from a later version. The
// record is left as it is.
var ErrUnreadable = errors.New("a stored record is damaged, or was written by a later version of plangate")

// entry is one counter, penalty or list of holds. It counts for nothing from
// expires on; what the other fields mean depends on its ID.
type entry struct {
	id                  uint32
	expires, used, mark int64
	// tail may alias stored bytes, so it is replaced and never written to.
	tail []byte
}

// record is the decoded state under one key.
type record struct {
	key store.Key
	// entries are pointers, as callers keep them while others are added.
	entries []*entry
	holds   entry
	changed bool
}

// decode reads the entries that are live at now. Empty data is an empty record.
func (r *record) decode(data []byte, now int64) error {
	if len(data) == 0 {
		return nil
	}
	if data[0] != version {
		return ErrUnreadable
	}
	for data = data[1:]; len(data) > 0; {
		if len(data) < entrySize {
			return ErrUnreadable
		}
		e := entry{id: binary.LittleEndian.Uint32(data), expires: Uint(data[4:10]), used: Uint(data[10:17]), mark: Uint(data[17:23])}
		length := int(Uint(data[23:25]))
		if data = data[entrySize:]; length > len(data) {
			return ErrUnreadable
		}
		if e.id == idHolds {
			length = len(data)
		}
		e.tail, data = data[:length:length], data[length:]
		switch {
		case !e.tailIsWhole():
			return ErrUnreadable
		case e.expires <= now:
		case e.id == idHolds:
			r.holds = e
		default:
			*r.add() = e
		}
	}
	return nil
}

func (e *entry) tailIsWhole() bool {
	switch {
	case e.id == idHolds:
		return len(e.tail)%holdSize == 0
	case store.Window(e.id>>28&3) == store.Sliding:
		return wholeSlidingSlots(e.tail)
	}
	return len(e.tail)%slotSize == 0
}

// encode returns the live entries and when the last expires, or nil for none.
func (r *record) encode(now int64) (data []byte, expires int64) {
	size := 1 + r.holds.size(now)
	for _, e := range r.entries {
		size += e.size(now)
	}
	if size == 1 {
		return nil, 0
	}
	data = append(make([]byte, 0, size), version)
	for _, e := range r.entries {
		if e.expires > now {
			data, expires = e.appendTo(data, len(e.tail)), max(expires, e.expires)
		}
	}
	// The holds come last and run to the end, as they can outgrow two bytes of length.
	if r.holds.expires > now {
		data, expires = r.holds.appendTo(data, 0), max(expires, r.holds.expires)
	}
	return data, expires
}

func (e *entry) size(now int64) int {
	if e.expires <= now {
		return 0
	}
	return entrySize + len(e.tail)
}

func (e *entry) appendTo(data []byte, length int) []byte {
	data = binary.LittleEndian.AppendUint32(data, e.id)
	data = AppendUint(AppendUint(AppendUint(data, e.expires, 6), e.used, 7), e.mark, 6)
	return append(AppendUint(data, int64(length), 2), e.tail...)
}

// entry returns the entry with this ID, adding an expired one if there is none.
func (r *record) entry(id uint32) *entry {
	for _, e := range r.entries {
		if e.id == id {
			return e
		}
	}
	e := r.add()
	e.id = id
	return e
}

// arrange puts the entries of some limits first, in their order. The Redis
// script has a quick path for such records.
func (r *record) arrange(limits []store.Limit) {
	for i := range limits {
		e := r.entry(limits[i].ID())
		j := slices.Index(r.entries, e)
		r.entries[i], r.entries[j] = r.entries[j], r.entries[i]
	}
}

// add appends a zeroed entry, reusing one from the record's last use if it can.
func (r *record) add() *entry {
	n := len(r.entries)
	if n < cap(r.entries) && r.entries[:n+1][n] != nil {
		r.entries = r.entries[:n+1]
		*r.entries[n] = entry{}
	} else {
		r.entries = append(r.entries, new(entry))
	}
	return r.entries[n]
}

func (e *entry) clear() { *e = entry{id: e.id} }

// slot reads the time and debt that start at offset i of a bucket's tail.
func slot(tail []byte, i int) (at, amount int64) {
	return Uint(tail[i : i+6]), Uint(tail[i+6 : i+slotSize])
}

func appendSlot(tail []byte, at, amount int64) []byte {
	return AppendUint(AppendUint(tail, at, 6), amount, 7)
}

// Uint reads a little-endian number of up to seven bytes, as the format has them.
func Uint(b []byte) int64 {
	var n int64
	for i, digit := range b {
		n |= int64(digit) << (8 * i)
	}
	return n
}

// AppendUint appends n as a little-endian number of size bytes.
func AppendUint(b []byte, n int64, size int) []byte {
	var digits [8]byte
	binary.LittleEndian.PutUint64(digits[:], uint64(n))
	return append(b, digits[:size]...)
}
