package audit

import (
	"context"
	"slices"
	"sync"

	"github.com/plangate/plangate/store"
)

// maxInMemory is how many entries are kept on a store that has no journal.
const maxInMemory = 10_000

// memoryJournal is the store.Journal of one namespace, for the memory store.
type memoryJournal struct {
	mu    sync.Mutex
	lines []store.Line
}

func (j *memoryJournal) AppendLine(_ context.Context, _ string, line store.Line) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	// Parallel changes may arrive out of order.
	place := len(j.lines)
	for place > 0 && j.lines[place-1].ID > line.ID {
		place--
	}
	j.lines = slices.Insert(j.lines, place, line)
	j.lines = j.lines[max(len(j.lines)-maxInMemory, 0):]
	return nil
}

func (j *memoryJournal) Lines(_ context.Context, _, subject, before string, limit int) (lines []store.Line, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, line := range slices.Backward(j.lines) {
		if len(lines) == limit {
			break
		}
		if (subject == "" || line.Subject == subject) && (before == "" || line.ID < before) {
			lines = append(lines, line)
		}
	}
	return lines, nil
}

func (j *memoryJournal) DropLines(_ context.Context, _, before string) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = slices.DeleteFunc(j.lines, func(line store.Line) bool { return line.ID < before })
	return nil
}
