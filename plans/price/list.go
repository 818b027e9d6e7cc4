package price

import (
	"strings"
	"time"

	"github.com/plangate/plangate/internal/wildcard"
)

// Entry is the price of some models.
type Entry struct {
	// Models are patterns in which "*" is any text.
	Models []string
	// From is when the price comes into force. It is zero for one that always was.
	From time.Time
	Price
}

// List finds a model's price. Its zero value is empty.
type List struct {
	entries []*Entry
	// byStart has each pattern under its text before the first "*". So a search
	// tries only the patterns that start as the model's name does.
	byStart map[string][]listedPattern
}

type listedPattern struct {
	// text is in lower case.
	text string
	// position is that of its entry.
	position int
}

// Add puts an entry last. It must not run at the same time as Find.
func (l *List) Add(entry *Entry) {
	if l.byStart == nil {
		l.byStart = map[string][]listedPattern{}
	}
	for _, pattern := range entry.Models {
		pattern = strings.ToLower(pattern)
		start, _, _ := strings.Cut(pattern, "*")
		l.byStart[start] = append(l.byStart[start], listedPattern{pattern, len(l.entries)})
	}
	l.entries = append(l.entries, entry)
}

// Entries returns the entries in order.
func (l *List) Entries() []*Entry { return l.entries }

// Find returns the first entry that is in force at a time and fits a model,
// whatever its letter case and the space around it. It returns nil if none does.
//
// Given a pattern for the model, it finds an entry that fits all which the pattern does.
func (l *List) Find(model string, at time.Time) *Entry {
	model = strings.ToLower(strings.TrimSpace(model))
	first := len(l.entries)
	for length := range len(model) + 1 {
		for _, pattern := range l.byStart[model[:length]] {
			if pattern.position >= first {
				break
			}
			if wildcard.Matches(pattern.text, model) && !at.Before(l.entries[pattern.position].From) {
				first = pattern.position
			}
		}
	}
	if first == len(l.entries) {
		return nil
	}
	return l.entries[first]
}
