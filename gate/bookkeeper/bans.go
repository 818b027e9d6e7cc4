package bookkeeper

import (
	"context"
	"time"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

// restoreBans gives the store each operator's ban that it lacks, and lifts again those that have come back.
func (k *Keeper) restoreBans(ctx context.Context) error {
	for after, isDone := "", false; !isDone; {
		pageCtx, cancel := context.WithTimeout(ctx, workTimeout)
		bans, err := k.books.BansInForce(pageCtx, after, pageSize)
		if err == nil && len(bans) > 0 {
			after = bans[len(bans)-1].Record
			err = k.restoreSomeBans(pageCtx, bans)
		}
		cancel()
		if err != nil {
			return err
		}
		isDone = len(bans) < pageSize
	}
	return nil
}

func (k *Keeper) restoreSomeBans(ctx context.Context, bans []books.Ban) error {
	names := make([]string, len(bans))
	for i, ban := range bans {
		names[i] = ban.Record
	}
	data, err := k.lister.Read(ctx, names)
	if err != nil {
		return err
	}
	now, err := k.editor.Now(ctx)
	for i := 0; i < len(bans) && err == nil; i++ {
		change, isNeeded := amendmentFor(bans[i], data[i], now)
		if isNeeded {
			err = k.editor.Amend(ctx, store.KeyOf(names[i]), change)
		}
	}
	return err
}

// amendmentFor returns what would make a record agree with a ban in the books.
func amendmentFor(ban books.Ban, record []byte, now time.Time) (change store.Amendment, isNeeded bool) {
	_, storedEnd := ledger.BanEnds(record)
	// The two got the ban a moment apart.
	endsLater := ban.Until.Sub(time.UnixMilli(storedEnd)) > time.Second
	if ban.Lifted {
		return store.Amendment{Pardon: true}, storedEnd > now.UnixMilli()
	}
	return store.Amendment{BanFor: ban.Until.Sub(now)}, endsLater && ban.Until.After(now)
}
