package ledger

import (
	"sync"
	"time"

	"github.com/plangate/plangate/store"
)

// maxSearched is the most charges whose records are found by a search, which allocates nothing.
const maxSearched = 32

// book is the open records of one call. Nothing reaches the store before save.
type book struct {
	store Records
	// sets is nil if the store has none.
	sets    Sets
	now     int64
	records []*record
	// byName has the same records, if they are too many to search.
	byName  map[string]*record
	charges []openCharge
	events  []store.Event
	// spare keeps records between calls, so that a decision allocates none.
	spare []*record
}

// openCharge is a charge with its records. Those that it does not name are nil.
type openCharge struct {
	*store.Charge
	record, offender, credit *record
	// funding is the charge's, or that of the hold which the call changes.
	funding store.Funding
	// lacksRoom says that a limit, a backoff or the slots refuse the charge.
	lacksRoom bool
}

var books = sync.Pool{New: func() any { return new(book) }}

func newBook(records Records, now time.Time) *book {
	b := books.Get().(*book)
	b.store = records
	b.sets, _ = records.(Sets)
	b.now = now.UnixMilli()
	return b
}

func (b *book) release() {
	clear(b.charges)
	*b = book{charges: b.charges[:0], spare: b.spare}
	books.Put(b)
}

// openCharges opens every record that the charges name.
func (b *book) openCharges(charges []store.Charge) error {
	if len(charges) > maxSearched {
		b.byName = make(map[string]*record, len(charges))
	}
	for i := range charges {
		charge := &charges[i]
		var opened [3]*record
		for j, key := range charge.Keys() {
			if key.Name == "" && j > 0 {
				continue
			}
			opened[j] = b.open(key)
			if opened[j].unreadable {
				return ErrUnreadable
			}
		}
		b.charges = append(b.charges, openCharge{
			Charge: charge, record: opened[0], offender: opened[1], credit: opened[2], funding: charge.Funding,
		})
	}
	return nil
}

// open returns the record under key, and reads it if the book does not have it yet.
func (b *book) open(key store.Key) *record {
	if b.byName != nil {
		if b.byName[key.Name] == nil {
			b.byName[key.Name] = b.decode(key, b.store.Get(key))
		}
		return b.byName[key.Name]
	}
	for _, r := range b.records {
		if r.key.Name == key.Name {
			return r
		}
	}
	return b.decode(key, b.store.Get(key))
}

func (b *book) decode(key store.Key, data []byte) *record {
	if len(b.records) == len(b.spare) {
		b.spare = append(b.spare, new(record))
	}
	r := b.spare[len(b.records)]
	*r = record{key: key, entries: r.entries[:0]}
	b.records = b.spare[:len(b.records)+1]
	r.unreadable = r.decode(data, b.now) != nil
	return r
}

// save writes all that has changed.
func (b *book) save() {
	for _, r := range b.records {
		if !r.changed {
			continue
		}
		remove, add := r.memberChanges()
		if b.sets == nil {
			r.changeOwnMembers(remove, add)
		}
		data, expires := r.encode(b.now)
		b.store.Put(r.key, data, time.UnixMilli(expires))
		if b.sets != nil && len(remove)+len(add) > 0 {
			b.sets.ChangeMembers(r.key, remove, add)
		}
	}
	if len(b.events) == 0 {
		return
	}
	if queue, ok := b.store.(Events); ok {
		for _, event := range b.events {
			queue.AddEvent(store.Namespace(event.Record), EventItem(EncodeEvent(event)))
		}
	}
}
