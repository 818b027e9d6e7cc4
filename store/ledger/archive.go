package ledger

import (
	"time"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/internal/format"
)

// Archive returns a record as a backup keeps it, or nil if nothing is left of it.
//
// A record and its set cannot be read at one instant, so the result depends on
// no set. It has no requests in flight, and their reserves stay charged.
func Archive(data []byte, now time.Time) ([]byte, error) {
	var r record
	err := r.decode(data, now.UnixMilli())
	if err != nil {
		return nil, err
	}
	r.list.clear()
	for _, e := range r.entries {
		if e.id == format.IDHoldSet || e.id == format.IDMember || e.id == format.IDReserved {
			e.clear()
		}
	}
	archived, _ := r.encode(now.UnixMilli())
	return archived, nil
}

// Load implements store.Lister's LoadRecords.
func Load(into Records, now time.Time, records []store.Record) error {
	summaries, err := SummarizeAll(records, now)
	if err != nil {
		return err
	}
	for i, record := range records {
		if !summaries[i].Expires.IsZero() {
			into.Put(store.KeyOf(record.Name), record.Data, summaries[i].Expires)
		}
	}
	return nil
}

// SummarizeAll reads some records. It fails if any is unreadable.
func SummarizeAll(records []store.Record, now time.Time) ([]Summary, error) {
	summaries := make([]Summary, len(records))
	for i, record := range records {
		var err error
		summaries[i], err = Summarize(record.Data, now)
		if err != nil {
			return nil, err
		}
	}
	return summaries, nil
}
