package keys

import (
	"maps"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/plangate/plangate/store"
)

// The events of the vault's log. They are part of the stored format.
const (
	// eventKey and an ID: a managed key has changed, or a lookup's answer is forgotten.
	eventKey = "key "
	// eventForgetAccount and an account: the lookup's answers for its keys are forgotten.
	eventForgetAccount = "account "
	// eventForgetAll: all of the lookup's answers are forgotten.
	eventForgetAll = "all"
	// eventAdded, and IDs after spaces: these managed keys are new. Format 1 gives no IDs.
	eventAdded = "added"
	// eventEntries, and names after line breaks: these entries were written.
	eventEntries = "entries"
)

func addedEvent(ids []string) string { return eventAdded + " " + strings.Join(ids, " ") }

func entriesEvent(names []string) string { return eventEntries + "\n" + strings.Join(names, "\n") }

// namesIn returns the entries that an event says were added, and those that may have changed.
func namesIn(event string) (added, changed []string) {
	if id, ok := strings.CutPrefix(event, eventKey); ok {
		return nil, []string{id}
	}
	if ids, ok := strings.CutPrefix(event, eventAdded+" "); ok {
		return strings.Fields(ids), nil
	}
	if names, ok := strings.CutPrefix(event, eventEntries+"\n"); ok {
		return nil, strings.Split(names, "\n")
	}
	return nil, nil
}

const (
	// keptChanges is the least number of changes that a history reaches back.
	keptChanges = 10_000
	// maxKeptEvents bounds a history whose changes each name many keys.
	maxKeptEvents = 100_000
)

// history is the recent part of the vault's log, as a replica has read it. It
// numbers the changes. Whatever is cached carries the number from before it was
// read, and is void if a later change covers it, or if the history does not
// reach back that far. So an answer in flight cannot undo a change.
type history struct {
	newest atomic.Uint64

	mu sync.RWMutex
	// oldest is the earliest number from which on all changes are known.
	oldest uint64
	// events has the number at which each event last happened.
	events map[string]uint64
	// position is the newest change's in the log, and numbers has the number of each position.
	position string
	numbers  map[string]uint64
}

// moment is a point in a history. Its change means something only to this
// replica, and its position to all of them.
type moment struct {
	change   uint64
	position string
}

// unknownChange is older than any history.
const unknownChange = 0

func (h *history) init() {
	h.newest.Store(unknownChange + 1)
	h.restartLocked()
	// The log starts at the position "".
	h.numbers[""] = h.oldest
}

// restartLocked voids all that was cached before the newest change.
func (h *history) restartLocked() {
	h.oldest = h.newest.Load()
	h.events = map[string]uint64{}
	h.numbers = map[string]uint64{}
}

func (h *history) latest() uint64 { return h.newest.Load() }

func (h *history) now() moment {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return moment{change: h.newest.Load(), position: h.position}
}

// changeAt returns the number of a position in the log, or unknownChange.
func (h *history) changeAt(position string) uint64 {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.numbers[position]
}

// happenedAfter reports whether any of some events may have come after a change.
func (h *history) happenedAfter(change uint64, events ...string) bool {
	h.mu.RLock()
	defer h.mu.RUnlock()
	for _, event := range events {
		if h.events[event] > change {
			return true
		}
	}
	return change < h.oldest
}

// extend adds the stretch of the log that comes after the history's position.
func (h *history) extend(log store.Events) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if log.Gap {
		h.newest.Add(1)
		h.restartLocked()
	}
	for i, event := range log.List {
		h.addLocked(event)
		if i < len(log.Positions) {
			h.numbers[log.Positions[i]] = h.newest.Load()
		}
	}
	h.position = log.Position
	if _, known := h.numbers[log.Position]; !known {
		h.numbers[log.Position] = h.newest.Load()
	}
}

// add adds an event that was not read from the log.
func (h *history) add(event string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.addLocked(event)
}

func (h *history) addLocked(event string) {
	number := h.newest.Add(1)
	if event == eventForgetAll || strings.HasPrefix(event, eventForgetAccount) {
		h.events[event] = number
	}
	_, changed := namesIn(event)
	for _, name := range changed {
		if IsID(name) {
			h.events[eventKey+name] = number
		}
	}

	switch {
	case len(h.events) > maxKeptEvents:
		h.restartLocked()
	case number-h.oldest > 2*keptChanges:
		h.oldest = number - keptChanges
		isTooOld := func(_ string, change uint64) bool { return change < h.oldest }
		maps.DeleteFunc(h.events, isTooOld)
		maps.DeleteFunc(h.numbers, isTooOld)
	}
}
