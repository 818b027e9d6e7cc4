package ledger

import (
	"errors"
	"sync"
	"time"

	"github.com/plangate/plangate/store"
)

// book is the decoded records of one transaction.
type book struct {
	now     int64
	records []*record
	// lacksRoom has an item for each charge.
	lacksRoom []bool
	// spare keeps records between uses, so that a decision allocates none.
	spare []*record
}

var books = sync.Pool{New: func() any { return new(book) }}

func open(records Records, now time.Time, txn store.Txn) (*book, error) {
	b := books.Get().(*book)
	b.now = now.UnixMilli()
	for i := range txn.Charges {
		charge := &txn.Charges[i]
		if err := errors.Join(b.load(records, charge.Record), b.load(records, charge.Offender)); err != nil {
			return b, err
		}
	}
	return b, nil
}

func (b *book) load(records Records, key store.Key) error {
	if key.Name == "" || b.record(key) != nil {
		return nil
	}
	return b.add(key).decode(records.Get(key), b.now)
}

func (b *book) add(key store.Key) *record {
	if len(b.records) == len(b.spare) {
		b.spare = append(b.spare, new(record))
	}
	r := b.spare[len(b.records)]
	*r = record{key: key, entries: r.entries[:0]}
	b.records = b.spare[:len(b.records)+1]
	return r
}

func (b *book) record(key store.Key) *record {
	for _, r := range b.records {
		if r.key == key {
			return r
		}
	}
	return nil
}

func (b *book) save(records Records) {
	for _, r := range b.records {
		if r.changed {
			data, expires := r.encode(b.now)
			records.Put(r.key, data, time.UnixMilli(expires))
		}
	}
}

func (b *book) release() {
	b.records = nil
	books.Put(b)
}
