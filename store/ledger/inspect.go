package ledger

import (
	"time"

	"github.com/plangate/plangate/store"
)

// Amend implements store.Inspector's Amend.
func Amend(records Records, now time.Time, key store.Key, change store.Amendment) error {
	b, err := open(records, now, store.Txn{Charges: []store.Charge{{Record: key}}})
	defer b.release()
	if err != nil {
		return err
	}
	r := b.record(key)
	for _, e := range r.entries {
		if e.isLimit() && change.Reset || !e.isLimit() && change.Pardon {
			e.clear()
		}
	}
	if change.BanFor > 0 {
		r.entry(idOperatorBan).expires = b.now + change.BanFor.Milliseconds()
	}
	r.changed = true
	b.save(records)
	return nil
}

// Summary is what a record says without its terms.
type Summary struct {
	// Used is the sum of the limits' counters as they were last written.
	Used int64
	// BannedUntil is zero if the owner is not banned.
	BannedUntil time.Time
	// ByOperator says that the ban was not earned by offences.
	ByOperator bool
	// Label is that of the latest charge which had one.
	Label string
}

// Summarize reads a record.
func Summarize(data []byte, now time.Time) (Summary, error) {
	var r record
	var s Summary
	err := r.decode(data, now.UnixMilli())
	for _, e := range r.entries {
		if e.isLimit() {
			s.Used += e.used
		}
	}
	earned, given := r.entry(idBan).mark, r.entry(idOperatorBan).expires
	if until := max(earned, given); until > now.UnixMilli() {
		s.BannedUntil, s.ByOperator = time.UnixMilli(until), given >= earned
	}
	return s, err
}

func (e *entry) isLimit() bool { return e.id>>31 == 1 }
