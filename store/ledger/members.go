package ledger

import (
	"slices"

	"github.com/plangate/plangate/store/internal/format"
)

// In a store that has no Sets, a record keeps its own set: an entry for each member.

// members returns up to limit members m of a record's set with from <= m < to, in
// order. It shows no change that the present call has made.
func (b *book) members(r *record, from, to string, limit int) []string {
	if b.sets != nil {
		return b.sets.Members(r.key, from, to, limit)
	}
	var members []string
	for _, e := range r.entries {
		if e.id == format.IDMember && string(e.tail) >= from && string(e.tail) < to {
			members = append(members, string(e.tail))
		}
	}
	slices.Sort(members)
	return members[:min(limit, len(members))]
}

// changeOwnMembers also lets the members last as long as the totals of the holds.
func (r *record) changeOwnMembers(remove, add []string) {
	for _, member := range add {
		*r.addEntry() = entry{id: format.IDMember, tail: []byte(member)}
	}
	expires := r.totals().expires
	for _, e := range r.entries {
		if e.id != format.IDMember {
			continue
		}
		e.expires = expires
		if slices.Contains(remove, string(e.tail)) {
			e.clear()
		}
	}
}
