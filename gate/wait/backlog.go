package wait

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// Backlog is one caller's waiters in one line, on all replicas.
type Backlog struct {
	Caller  string  `json:"caller" doc:"An account, or an address."`
	For     string  `json:"for" doc:"The plan or rule that lacks room."`
	Waiting int     `json:"waiting"`
	Longest float64 `json:"longest" doc:"The seconds for which the oldest has waited."`
}

// Backlogs returns up to limit of them, the largest first.
func (h *Hall[T]) Backlogs(now time.Time, limit int) []Backlog {
	h.mu.Lock()
	defer h.mu.Unlock()
	var all []Backlog
	for _, l := range h.order.lines {
		for name, c := range l.callers {
			if len(c.waiters) > 0 {
				oldest := c.waiters[0]
				waited := max(now.Sub(time.Unix(0, oldest.Since)), 0)
				all = append(all, Backlog{Caller: name, For: oldest.Name, Waiting: len(c.waiters), Longest: waited.Seconds()})
			}
		}
	}
	slices.SortFunc(all, func(a, b Backlog) int {
		return cmp.Or(cmp.Compare(b.Waiting, a.Waiting), strings.Compare(a.Caller, b.Caller), strings.Compare(a.For, b.For))
	})
	return all[:min(len(all), limit)]
}

// Waiting counts this replica's waiters.
func (h *Hall[T]) Waiting() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.places)
}
