// Package upgrade gives a store its books. It copies what the store held before into them: all of
// stored formats 1 and 2, and the counters and bans of a store that has run without books. No other
// package reads the keys, deposits and days of those formats.
//
// Call [Run] before making a gate, as that repairs the store from the books. The copy deletes
// nothing. It ends by marking the store with the books' ID, so the store is copied only once, and
// what has since been revoked or spent never comes back from it.
package upgrade

import (
	"context"
	"errors"
	"time"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/internal/invalid"
	"github.com/plangate/plangate/plans"
)

// These say why a store must not be served. Trying again does not help.
var (
	ErrNotUpgraded = invalid.Errorf("the store has keys, accounts, tokens or credit, which now belong in the books. " +
		"Stop every replica of the earlier release, and serve with --books sqlite:PATH or --books postgres://HOST/DATABASE; " +
		"the first start copies them there, and deletes nothing")
	ErrNeedsItsBooks = invalid.Errorf("the store has been served with books, which have its keys and credit; give the same --books as then")
	ErrOtherBooks    = invalid.Errorf("the store has been served with other books than these; give the same --books as then. " +
		"To move to new books, or to replace lost ones, serve them with an empty store and run plangate restore")
	ErrBooksInUse = invalid.Errorf("the store has keys, accounts, tokens or credit from an earlier release, " +
		"but these books began with another store; give empty books to copy them into")
)

// Options are those of Run.
type Options struct {
	// Policy helps to tell which limit a counter belongs to. It may be nil.
	Policy *plans.Policy
	// BeforeCopy, if set, can put off a copy by returning an error. hasKeys says that
	// the store has keys, accounts, tokens or credit.
	BeforeCopy func(ctx context.Context, hasKeys bool) error
	// Damaged, if set, is told of each item that cannot be read. It stays in the store alone.
	Damaged func(error)
}

// Run copies a store into the books, unless that has been done, and checks that the two belong
// together. It reports how many items it read. Without books, which is nil, it checks that the
// store needs none. Without a source, as for the memory store, it notes that the books have begun.
//
// It is safe to call again after any error, and on several replicas at once. While one of them
// copies, the others get books.ErrCopying.
func Run(ctx context.Context, from *Source, into *books.Books, options Options) (items int, err error) {
	if from == nil {
		return 0, beginEmpty(ctx, into)
	}
	// The mark is written after the origin, so it is read before.
	mark, err := from.rest.mark(ctx, "")
	if err != nil {
		return 0, err
	}
	hasKeys, err := from.rest.hasEntries(ctx)
	switch {
	case err != nil:
		return 0, err
	case into == nil && mark != "":
		return 0, ErrNeedsItsBooks
	case into == nil && hasKeys:
		return 0, ErrNotUpgraded
	case into == nil:
		return 0, nil
	}

	origin, err := into.Origin(ctx)
	if err != nil {
		return 0, err
	}
	if mark == "" && !origin.Copied {
		c := copier{from: from, options: options}
		origin, err = c.run(ctx, into, hasKeys)
		items = c.items
	}
	if err == nil && mark == "" && hasKeys && !origin.HadKeys {
		err = ErrBooksInUse
	}
	if err == nil && mark == "" {
		mark, err = from.rest.mark(ctx, origin.ID)
	}
	if err == nil && mark != origin.ID {
		err = ErrOtherBooks
	}
	return items, err
}

// IsFinal reports whether an error of Run is one that trying again does not mend.
func IsFinal(err error) bool {
	_, isFinal := errors.AsType[invalid.Error](err)
	return isFinal
}

func beginEmpty(ctx context.Context, into *books.Books) error {
	if into == nil || !into.Lasts() {
		return nil
	}
	now := time.Now()
	origin, err := into.BeginCopy(ctx, now, false)
	if err != nil || origin.Copied {
		return err
	}
	return into.Import(ctx, &books.Import{Origin: origin.ID, Now: now, Last: true})
}
