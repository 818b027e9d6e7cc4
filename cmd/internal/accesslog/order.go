package accesslog

import (
	"cmp"
	"iter"
	"slices"
)

// Options say what to read besides the usual fields, and what to do with a bad line.
type Options struct {
	// Headers are the request headers to look for in JSON lines, in lower case.
	Headers []string
	// Unreadable hears of each line that is neither blank nor a request. It is required.
	Unreadable func(Unreadable)
}

// Unreadable is a line that could not be read.
type Unreadable struct {
	Log   string `json:"log"`
	Line  int    `json:"line"`
	Cause string `json:"cause"`
}

// ReorderLines is how many lines late a line may come, and still take its place.
// A proxy logs a request at its end, so a slow one comes after others that began later.
const ReorderLines = 50_000

// Read yields the entries of some logs by their start. After an error it yields no more.
func Read(logs []Log, options Options) iter.Seq2[*Entry, error] {
	return func(yield func(*Entry, error) bool) {
		merged, err := openAll(logs, options)
		var waiting []timedEntry
		for err == nil && (len(waiting) > 0 || len(merged.heads) > 0) {
			waiting, err = merged.fill(waiting, 2*ReorderLines)
			if err != nil {
				break
			}
			slices.SortFunc(waiting, compareEntries)
			ready := len(waiting)
			if len(merged.heads) > 0 {
				ready -= ReorderLines
			}
			for _, timed := range waiting[:ready] {
				if !yield(timed.entry, nil) {
					return
				}
			}
			waiting = slices.Delete(waiting, 0, ready)
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

// timedEntry has what sorting needs at hand.
type timedEntry struct {
	startMicros int64
	// number keeps the order of entries that began at the same time.
	number int64
	entry  *Entry
}

func compareEntries(a, b timedEntry) int {
	if a.startMicros != b.startMicros {
		return cmp.Compare(a.startMicros, b.startMicros)
	}
	return cmp.Compare(a.number, b.number)
}

// merger reads several logs as if their lines had been written to one.
type merger struct {
	// heads has the next entry of each log that has one, in the order of writing.
	heads []head
	taken int64
}

type head struct {
	file  *file
	entry *Entry
}

func openAll(logs []Log, options Options) (*merger, error) {
	m := new(merger)
	for _, log := range logs {
		f, err := openFile(log, options)
		if err != nil {
			return nil, err
		}
		err = m.advance(f)
		if err != nil {
			return nil, err
		}
	}
	return m, nil
}

// advance adds a log's next entry to the heads.
func (m *merger) advance(f *file) error {
	entry, err := f.next()
	if entry == nil {
		return err
	}
	place, _ := slices.BinarySearchFunc(m.heads, entry, func(h head, e *Entry) int { return h.entry.End().Compare(e.End()) })
	m.heads = slices.Insert(m.heads, place, head{f, entry})
	return nil
}

// fill appends entries until there are so many, or the logs have ended.
func (m *merger) fill(entries []timedEntry, size int) ([]timedEntry, error) {
	for len(entries) < size && len(m.heads) > 0 {
		first := m.heads[0]
		m.heads = slices.Delete(m.heads, 0, 1)
		m.taken++
		entries = append(entries, timedEntry{first.entry.Start.UnixMicro(), m.taken, first.entry})
		err := m.advance(first.file)
		if err != nil {
			return nil, err
		}
	}
	return entries, nil
}
