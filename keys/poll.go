package keys

import (
	"context"
	"encoding/json"
	"slices"
	"sync/atomic"
	"time"

	"github.com/plangate/plangate/store"
)

const (
	// pollTimeout bounds one poll of the log.
	pollTimeout = time.Second
	// currentFor is how long after a poll the mirror counts as current.
	currentFor = 2 * time.Second
	// readBatch is the most entries in one read or write, which then takes a few milliseconds.
	readBatch = 1000
	// A mirror gains spareReadsPerPoll reads for keys that it does not know, up to maxSpareReads.
	spareReadsPerPoll = 2
	maxSpareReads     = 50
)

// poller is a mirror's state in reading the log.
type poller struct {
	// polling has an item during a poll, as polls take turns.
	polling chan struct{}
	// started says that a poll has succeeded. Only the poll in progress uses it.
	started bool
	// lastPoll is the end of the latest poll, or nil before the first.
	lastPoll atomic.Pointer[pollResult]
	// comparisonDue says that the mirror must be compared with the whole vault.
	comparisonDue atomic.Bool
	// gaps counts the polls that could not tell what had changed.
	gaps       atomic.Int64
	spareReads chan struct{}
}

type pollResult struct {
	at  time.Time
	err error
}

func (f *poller) init() {
	f.polling = make(chan struct{}, 1)
	f.spareReads = make(chan struct{}, maxSpareReads)
	f.addSpareReads(maxSpareReads)
}

func (f *poller) addSpareReads(count int) {
	for range count {
		select {
		case f.spareReads <- struct{}{}:
		default:
		}
	}
}

// takeSpareRead reports whether a key that the mirror does not know may be read from the vault.
func (m *mirror) takeSpareRead() bool {
	select {
	case <-m.poller.spareReads:
		return true
	default:
		return false
	}
}

// isFlooded reports whether guesses are using up the spare reads.
func (m *mirror) isFlooded() bool { return len(m.poller.spareReads) < maxSpareReads/2 }

// isCurrent reports whether the mirror lacks at most the changes of the last moments.
func (m *mirror) isCurrent() bool {
	last := m.poller.lastPoll.Load()
	return m.complete.Load() && last != nil && last.err == nil && time.Since(last.at) < currentFor
}

// failure returns the error of the latest poll.
func (m *mirror) failure() error {
	if last := m.poller.lastPoll.Load(); last != nil {
		return last.err
	}
	return nil
}

// pollIfUnwatched polls unless that was done lately, as it is while Watch runs.
func (m *mirror) pollIfUnwatched(ctx context.Context) {
	last := m.poller.lastPoll.Load()
	if m.vault == nil || last != nil && time.Since(last.at) < currentFor {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, noteTimeout)
	defer cancel()
	_ = m.poll(ctx) // A mirror that is not current sends its callers to the vault.
}

// poll applies what is new in the log: first to the mirror, and then to the
// history, so that whatever a change voids is worked out anew from current data.
func (m *mirror) poll(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	f := &m.poller
	select {
	case f.polling <- struct{}{}:
		defer func() { <-f.polling }()
	case <-ctx.Done():
		return ctx.Err()
	}
	log, err := m.vault.Events(ctx, m.namespace, m.history.now().position)
	if err == nil {
		err = m.applyLog(ctx, log)
	}
	if err == nil {
		m.history.extend(log)
		f.started = true
		f.addSpareReads(spareReadsPerPoll)
	}
	f.lastPoll.Store(&pollResult{at: time.Now(), err: err})
	return err
}

// hidesChanges reports whether entries may have changed that a stretch of the log does not name.
func hidesChanges(log store.Events) bool { return log.Gap || slices.Contains(log.List, eventAdded) }

// applyLog brings the entries that a stretch of the log names up to date.
func (m *mirror) applyLog(ctx context.Context, log store.Events) error {
	if !m.poller.started {
		// A vault whose log is empty has never had an entry.
		m.complete.Store(log.Position == "")
		m.poller.comparisonDue.Store(log.Position != "")
		return nil
	}
	if hidesChanges(log) {
		m.poller.gaps.Add(1)
		m.complete.Store(false)
		m.poller.comparisonDue.Store(true)
	}
	var changed, imported []string
	for _, event := range log.List {
		added, named := namesIn(event)
		changed = append(changed, named...)
		if len(added) == 1 {
			changed = append(changed, added[0])
		} else {
			imported = append(imported, added...)
		}
	}
	err := m.refreshChanged(ctx, changed)
	if err != nil {
		return err
	}
	return m.refreshImported(ctx, imported)
}

// refreshChanged reads entries anew, and also the successors of rotated keys,
// which have no event of their own.
func (m *mirror) refreshChanged(ctx context.Context, names []string) error {
	for batch := range slices.Chunk(names, readBatch) {
		texts, err := m.refresh(ctx, batch, byChange)
		if err != nil {
			return err
		}
		var successors []string
		for _, text := range texts {
			var record struct{ Successor string }
			if json.Unmarshal([]byte(text), &record) == nil && IsID(record.Successor) && !m.hasKey(record.Successor) {
				successors = append(successors, record.Successor)
			}
		}
		if len(successors) > 0 {
			_, err := m.refresh(ctx, successors, byChange)
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// refreshImported reads new keys while there is room for them. A poll that ran
// out of time leaves fewer for the next.
func (m *mirror) refreshImported(ctx context.Context, ids []string) error {
	m.learnIDs(ids)
	ids = slices.DeleteFunc(ids, func(id string) bool { return m.text(id) != "" })
	for batch := range slices.Chunk(ids, readBatch) {
		if !m.hasRoom() {
			break
		}
		_, err := m.refresh(ctx, batch, inBulk)
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *mirror) refresh(ctx context.Context, names []string, how occasion) (texts []string, err error) {
	texts, err = m.vault.Entries(ctx, m.namespace, names...)
	if err != nil {
		return nil, err
	}
	for i, name := range names {
		vaultIsBehind := m.learn(name, texts[i], how)
		if vaultIsBehind {
			m.poller.comparisonDue.Store(true)
		}
	}
	return texts, nil
}

// write makes some writes with their event. This replica has applied them when it returns.
func (m *mirror) write(ctx context.Context, event string, writes ...store.Write) error {
	if m.vault == nil {
		m.history.add(event)
		return nil
	}
	err := m.vault.WriteEntries(ctx, m.namespace, event, writes...)
	if err != nil {
		return err
	}
	how := byChange
	if added, _ := namesIn(event); len(added) > 1 {
		how = inBulk
	}
	for _, write := range writes {
		m.learn(write.Name, write.Value, how)
	}
	err = m.poll(context.WithoutCancel(ctx))
	if err != nil {
		// The vault may have failed before it saved the writes.
		m.history.add(event)
		m.poller.comparisonDue.Store(true)
	}
	return nil
}
