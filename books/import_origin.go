package books

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"
)

// ErrCopying says that it is another replica's turn to copy the store.
var ErrCopying = errors.New("another replica is copying the store into the books, or was until a moment ago")

// copyLease is how long a copy may write nothing before another replica starts over.
const copyLease = 15 * time.Second

// Origin says how the books began. The zero value is that of books which have not.
type Origin struct {
	// ID is random. It tells these books from any others.
	ID string
	// Copied says that the books have all that their store had.
	Copied bool
	// HadKeys says that the store had keys, accounts, tokens or credit then.
	HadKeys bool

	// seen is when the copy last wrote, on the store's clock.
	seen time.Time
}

// Origin reads how the books began.
func (b *Books) Origin(ctx context.Context) (Origin, error) { return readOrigin(b.session(ctx)) }

func readOrigin(s session) (Origin, error) {
	origins, err := list(s, func(o *Origin) []any { return []any{&o.ID, &o.Copied, &o.HadKeys, timeColumn{&o.seen}} },
		`SELECT id, copied, had_keys, seen FROM origins WHERE namespace = $1`)
	if len(origins) == 0 {
		return Origin{}, err
	}
	return origins[0], err
}

// BeginCopy gives the caller the turn to copy a store, and drops what a copy that was cut short
// has left. If the result is Copied, there is nothing to do. So it is with books that are in use.
func (b *Books) BeginCopy(ctx context.Context, now time.Time, hasKeys bool) (origin Origin, err error) {
	err = b.transact(ctx, usageLock, func(s session) error {
		origin, err = readOrigin(s)
		if err != nil || origin.Copied {
			return err
		}
		if origin.ID != "" && now.Sub(origin.seen).Abs() < copyLease {
			return ErrCopying
		}
		isEmpty := true
		if origin.ID == "" {
			isEmpty, err = hasNoCustomers(s)
		} else {
			err = deleteAll(s)
		}
		if err != nil {
			return err
		}
		origin = Origin{ID: rand.Text(), Copied: !isEmpty, HadKeys: hasKeys && isEmpty}
		_, err = s.exec(`
			INSERT INTO origins VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT (namespace) DO UPDATE SET id = $2, copied = $3, had_keys = $4, seen = $5`,
			origin.ID, origin.Copied, origin.HadKeys, now.UnixMilli())
		return err
	})
	return origin, err
}

// keepTurn fails if another replica has taken over the copy. A restore has no turn to keep.
func keepTurn(s session, part *Import) error {
	if part.Origin == "" {
		return nil
	}
	changed, err := s.exec(`UPDATE origins SET seen = $3, copied = $4 WHERE namespace = $1 AND id = $2 AND NOT copied`,
		part.Origin, part.Now.UnixMilli(), part.Last)
	if err == nil && changed == 0 {
		return ErrCopying
	}
	return err
}

func deleteAll(s session) error {
	for _, table := range slices.Concat(tables, []table{{name: "imported_key_places"}}) {
		_, err := s.exec(`DELETE FROM ` + table.name + ` WHERE namespace = $1`)
		if err != nil {
			return err
		}
	}
	return nil
}
