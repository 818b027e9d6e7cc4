package upgrade

import (
	"context"
	"time"

	"github.com/plangate/plangate/store"
)

// pageSize is about how many items one call to a store reads.
const pageSize = 1000

// Source is one namespace of a store that may have data from before the books.
type Source struct {
	namespace string
	store     interface {
		store.Lister
		Now(context.Context) (time.Time, error)
	}
	rest outsideRecords
}

// outsideRecords reads what formats 1 and 2 kept beside the records, and keeps the store's mark.
// A list starts after "", and has ended when it returns "" as its next.
type outsideRecords interface {
	// mark returns the ID of the store's books, or "". If there is none and id is not "", it becomes id.
	mark(ctx context.Context, id string) (string, error)
	// hasEntries reports whether the store has keys, accounts, tokens or credit.
	hasEntries(ctx context.Context) (bool, error)
	// entries lists names and texts in turn.
	entries(ctx context.Context, after string) (namesAndTexts []string, next string, err error)
	// auditLines lists the texts of the audit trail.
	auditLines(ctx context.Context, after string) (texts []string, next string, err error)
	// members lists up to pageSize members of a record's set that sort after after and before before.
	members(ctx context.Context, record, after, before string) ([]string, error)
	close() error
}

// Close leaves the store itself open.
func (s *Source) Close() error { return s.rest.close() }

// HasBooks reports whether the store has been copied into some books.
func (s *Source) HasBooks(ctx context.Context) (bool, error) {
	id, err := s.rest.mark(ctx, "")
	return id != "", err
}

// eachMember visits the members of a record's set that start with a letter.
func (s *Source) eachMember(ctx context.Context, record, letter string, visit func(member string) error) error {
	after, before := letter, string(letter[0]+1)
	for {
		members, err := s.rest.members(ctx, record, after, before)
		if err != nil {
			return err
		}
		for _, member := range members {
			err = visit(member)
			if err != nil {
				return err
			}
			after = member
		}
		if len(members) < pageSize {
			return nil
		}
	}
}
