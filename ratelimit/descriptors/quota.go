package descriptors

import "slices"

// A request's quota descriptors fall into groups, each of which is one way to
// serve it. A group is over if any of its descriptors is, and the request is
// refused only if every group is.

// The entries whose values name a quota group.
const (
	BackendKey = "backend_name"
	ModelKey   = "model_name_override"
)

// Backend is one model at one provider, as Envoy AI Gateway names it.
type Backend struct{ Name, Model string }

// Backend returns the zero value if the descriptor names none.
func (d *Descriptor) Backend() (backend Backend) {
	for _, entry := range d.Entries {
		switch entry.Key {
		case BackendKey:
			backend.Name = entry.Value
		case ModelKey:
			backend.Model = entry.Value
		}
	}
	return backend
}

// groupOf returns the group of the descriptor at an index, given those of the
// earlier ones. Descriptors that name no backend are grouped only with their equals.
func (r *Request) groupOf(index int) int {
	d := &r.Descriptors[index]
	if !d.Status.Quota {
		return 0
	}
	backend := d.Backend()
	for i := range index {
		other := &r.Descriptors[i]
		if other.group == 0 || other.Backend() != backend {
			continue
		}
		if backend != (Backend{}) || slices.Equal(other.Entries, d.Entries) {
			return other.group
		}
	}
	return index + 1
}

// mergeGroups moves all of one group into another. That is needed where two share
// a counter through share_threshold, since a counter is charged once or not at all.
func (r *Request) mergeGroups(from, to int) {
	for i := range r.Descriptors {
		if r.Descriptors[i].group == from {
			r.Descriptors[i].group = to
		}
	}
	for i := range r.counters {
		if r.counters[i].group == from {
			r.counters[i].group = to
		}
	}
}

// isGroupOver reports whether some counter of a group had no room.
func isGroupOver(counters []counter, group int) bool {
	for i := range counters {
		if counters[i].group == group && counters[i].isOver {
			return true
		}
	}
	return false
}
