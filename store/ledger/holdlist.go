package ledger

import (
	"encoding/binary"
	"slices"
	"sort"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/internal/format"
)

// While a record has few holds, it lists those that are not followed in its last
// entry, oldest first. That entry's used is the sum of their reserves, and its
// mark the latest of their times.

// listedHold is an item of the list.
type listedHold struct {
	ticket             uint64
	chargedAt, reserve int64
}

func (r *record) listLength() int { return len(r.list.tail) / format.ListedHoldSize }

func (r *record) listed(i int) listedHold {
	item := r.list.tail[i*format.ListedHoldSize:]
	return listedHold{
		ticket:    binary.LittleEndian.Uint64(item),
		chargedAt: format.Int(item[8:14]),
		reserve:   format.Int(item[14:format.ListedHoldSize]),
	}
}

// listedUntil counts the listed holds that were made at or before a time.
func (r *record) listedUntil(until int64) int {
	return sort.Search(r.listLength(), func(i int) bool { return r.listed(i).chargedAt > until })
}

// addToList also forgets the holds that are too old to settle, or too many.
// Their reserves stay charged.
func (r *record) addToList(terms *store.Terms, ticket uint64, reserve, now int64) {
	keep := max(terms.Lease, store.SettleWithin).Milliseconds()
	forgotten := max(r.listedUntil(now-keep), r.listLength()+1-store.MaxHolds)
	list := &r.list
	for i := range forgotten {
		list.used = max(list.used-r.listed(i).reserve, 0)
	}
	list.mark = max(list.mark, now)
	list.expires = max(list.expires, list.mark+keep)
	list.used = min(list.used+reserve, format.MaxSum)
	list.tail = slices.Clip(list.tail[forgotten*format.ListedHoldSize:])
	list.tail = binary.LittleEndian.AppendUint64(list.tail, ticket)
	list.tail = format.AppendInt(list.tail, list.mark, 6)
	list.tail = format.AppendInt(list.tail, reserve, 6)
}

// findListed returns the index of a ticket's hold, or -1.
func (r *record) findListed(ticket uint64) int {
	for i := range r.listLength() {
		if r.listed(i).ticket == ticket {
			return i
		}
	}
	return -1
}

func (r *record) removeListed(i int) {
	list := &r.list
	list.used = max(list.used-r.listed(i).reserve, 0)
	list.tail = slices.Concat(list.tail[:i*format.ListedHoldSize], list.tail[(i+1)*format.ListedHoldSize:])
	if len(list.tail) == 0 {
		list.clear()
	}
}
