package memstore

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/plangate/plangate/store"
)

// notesShare is the part of MaxBytes that notes may fill.
const notesShare = 8

// board has the notes, logs and queues of all namespaces. Its lock is taken after a shard's.
type board struct {
	clock func() time.Time

	mu     sync.Mutex
	notes  map[place]note
	logs   map[place]*sharedLog
	queues map[place]*queue
	// noteBytes is about what the notes take. swept is when expired ones were last dropped.
	noteBytes, maxNoteBytes int
	swept                   time.Time
}

// place names a note, a log or a queue.
type place struct{ namespace, name string }

type note struct {
	value   string
	expires time.Time
}

func (n note) size(at place) int { return itemOverhead + len(at.name) + len(n.value) }

type sharedLog struct {
	entries []string
	// dropped counts the entries that came before those.
	dropped int
}

func (b *board) init(clock func() time.Time, maxNoteBytes int) {
	b.maxNoteBytes = maxNoteBytes
	b.clock = clock
	b.notes = map[place]note{}
	b.logs = map[place]*sharedLog{}
	b.queues = map[place]*queue{}
}

// Note implements store.Board.
func (s *Store) Note(_ context.Context, namespace, name string) (string, error) {
	b := &s.records.board
	b.mu.Lock()
	defer b.mu.Unlock()
	found := b.notes[place{namespace, name}]
	if !found.expires.After(s.clock()) {
		return "", nil
	}
	return found.value, nil
}

// SetNote implements store.Board.
func (s *Store) SetNote(_ context.Context, namespace, name, value string, keep time.Duration) error {
	b := &s.records.board
	b.mu.Lock()
	defer b.mu.Unlock()
	now := s.clock()
	if now.Sub(b.swept) >= sweepEvery {
		b.sweepNotes(now)
	}
	at := place{namespace, name}
	b.dropNote(at)
	if value == "" {
		return nil
	}
	added := note{value: value, expires: now.Add(keep)}
	// A map is walked from a random place, so any note may make room.
	for other := range b.notes {
		if b.noteBytes+added.size(at) <= b.maxNoteBytes {
			break
		}
		b.dropNote(other)
	}
	b.notes[at] = added
	b.noteBytes += added.size(at)
	return nil
}

func (b *board) sweepNotes(now time.Time) {
	b.swept = now
	for at, old := range b.notes {
		if !old.expires.After(now) {
			b.dropNote(at)
		}
	}
}

func (b *board) dropNote(at place) {
	if old, ok := b.notes[at]; ok {
		b.noteBytes -= old.size(at)
		delete(b.notes, at)
	}
}

// Exchange implements store.Board. A cursor is the number of entries so far.
func (s *Store) Exchange(_ context.Context, namespace, log, cursor, entry string) (entries []string, next string, err error) {
	b := &s.records.board
	b.mu.Lock()
	defer b.mu.Unlock()
	l := b.logs[place{namespace, log}]
	if l == nil {
		l = new(sharedLog)
		b.logs[place{namespace, log}] = l
	}
	seen := l.length()
	if cursor != "" {
		seen, err = strconv.Atoi(cursor)
	}
	if entry != "" {
		l.add(entry)
	}
	if err != nil || seen < l.dropped || seen > l.length() {
		return nil, "", store.ErrLogGap
	}
	return slices.Clone(l.entries[seen-l.dropped:]), strconv.Itoa(l.length()), nil
}

func (l *sharedLog) length() int { return l.dropped + len(l.entries) }

func (l *sharedLog) add(entry string) {
	l.entries = append(l.entries, entry)
	if len(l.entries) > store.LogLength {
		l.entries = l.entries[1:]
		l.dropped++
	}
}
