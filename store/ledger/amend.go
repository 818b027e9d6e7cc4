package ledger

import (
	"time"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/internal/format"
)

// Amend implements store.Editor's Amend.
func Amend(records Records, now time.Time, key store.Key, change store.Amendment) error {
	b := newBook(records, now)
	defer b.release()
	r := b.open(key)
	if r.unreadable {
		return ErrUnreadable
	}
	for _, e := range r.entries {
		isPenalty := e.id >= format.IDOffences && e.id <= format.IDOperatorBan || e.id == format.IDBanCause
		if change.Reset && e.isLimit() || change.Pardon && isPenalty {
			e.clear()
		}
	}
	if change.Reset {
		b.freeSlots(r)
	}
	if change.BanFor > 0 {
		b.giveBan(r, b.now+change.BanFor.Milliseconds(), change.Notify)
	}
	if len(change.Counts) > 0 {
		b.repairCounters(r, change.Counts)
	}
	if change.Funds != nil {
		r.repairBalance(change.Funds)
	}
	r.changed = r.changed || change.Reset || change.Pardon || change.BanFor > 0
	b.save()
	return nil
}

// giveBan starts an operator's ban, unless one lasts as long already.
func (b *book) giveBan(r *record, until int64, notify bool) {
	ban := r.entry(format.IDOperatorBan)
	if ban.expires >= until {
		return
	}
	ban.expires = until
	ban.mark = b.now
	if notify {
		b.noteBan(r, until)
	}
}
