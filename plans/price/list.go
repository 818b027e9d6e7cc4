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
	// models has each pattern in lower case, with the position of its entry.
	models wildcard.Index
}

// Add puts an entry last. It must not run at the same time as Find.
func (l *List) Add(entry *Entry) {
	for _, pattern := range entry.Models {
		l.models.Add(strings.ToLower(pattern), len(l.entries))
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
	for position := range l.models.Matching(model) {
		if !at.Before(l.entries[position].From) {
			first = min(first, position)
		}
	}
	if first == len(l.entries) {
		return nil
	}
	return l.entries[first]
}
