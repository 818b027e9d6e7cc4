package ledger

import (
	"encoding/hex"
	"errors"
	"testing"
	"time"

	"github.com/plangate/plangate/store"
)

// oneRecord is Records with no sets, for calls that name one record.
type oneRecord struct {
	data    []byte
	expires time.Time
}

func (r *oneRecord) Get(store.Key) []byte { return r.data }

func (r *oneRecord) Put(_ store.Key, data []byte, expires time.Time) {
	r.data, r.expires = data, expires
}

var start = time.Date(2028, 1, 31, 23, 59, 0, 0, time.UTC)

func seconds(n float64) time.Duration { return time.Duration(n * float64(time.Second)) }

// moment is one call on a limit of 10 a minute, and what must hold after it. Times
// are seconds from the start.
type moment struct {
	at float64
	// cost is charged. With reserves it is held under that ticket, and with settles it replaces that reserve.
	cost              int64
	reserves, settles uint64

	used int64
	// wait is that of a request without room, and ends is when the record expires.
	wait, ends float64
}

var timelines = map[store.Window][]moment{
	store.Sliding: {
		{at: 0, cost: 4, used: 4, ends: 60},
		{at: 20, cost: 6, reserves: 1, used: 10, ends: 3680},
		{at: 30, cost: 5, used: 10, wait: 50, ends: 3680},
		{at: 30, cost: 1, settles: 1, used: 5, ends: 80},
		{at: 59, cost: 6, used: 5, wait: 1, ends: 80},
		{at: 60, cost: 6, used: 7, ends: 120},
		{at: 80, cost: 4, used: 10, ends: 140},
	},
	store.Fixed: {
		{at: 10, cost: 4, used: 4, ends: 70},
		{at: 65, cost: 6, reserves: 1, used: 10, ends: 3725},
		{at: 69, cost: 1, used: 10, wait: 1, ends: 3725},
		{at: 75, cost: 3, used: 3, ends: 3725},
		// The reserve went with its period, so nothing of it comes back.
		{at: 76, cost: 0, settles: 1, used: 3, ends: 135},
	},
	store.Calendar: {
		{at: 50, cost: 2, reserves: 1, used: 2, ends: 3710},
		{at: 55, cost: 9, used: 2, wait: 5, ends: 3710},
		// What a settlement adds counts in the period in which it comes.
		{at: 61, cost: 14, settles: 1, used: 12, ends: 120},
		{at: 62, cost: 1, used: 12, wait: 58, ends: 120},
	},
	store.Bucket: {
		{at: 0, cost: 10, used: 10, ends: 60},
		{at: 3, cost: 1, used: 10, wait: 3, ends: 60},
		{at: 30, cost: 5, reserves: 1, used: 10, ends: 3690},
		{at: 36, cost: 2, settles: 1, used: 6, ends: 72},
		{at: 600, cost: 1, used: 1, ends: 606},
	},
}

func TestEachWindowFollowsItsTimeline(t *testing.T) {
	for window, timeline := range timelines {
		record := new(oneRecord)
		terms := &store.Terms{Limits: []store.Limit{{Count: 10, Period: time.Minute, Window: window}}, Lease: time.Minute}
		for _, want := range timeline {
			now := start.Add(seconds(want.at))
			charge := store.Charge{Record: store.Key{Name: "a"}, Terms: terms, Cost: want.cost, Need: want.cost}
			if want.reserves != 0 {
				charge.Lease, charge.Reserve = store.LongLease, want.cost
			}
			txn := store.Txn{Charges: []store.Charge{charge}, Ticket: want.reserves + want.settles}
			if want.settles != 0 {
				found, err := Settle(record, now, txn)
				if !found || err != nil {
					t.Fatalf("%v at %v: settled %v, %v", window, want.at, found, err)
				}
				txn.Charges[0].Need, txn.Op = 0, store.OpPeek
			}
			outcome, err := Decide(record, now, txn)
			if err != nil {
				t.Fatal(err)
			}
			usage := outcome.Standings[0].Limits[0]
			got := want
			got.used, got.wait, got.ends = usage.Used, usage.Wait.Seconds(), record.expires.Sub(start).Seconds()
			if got != want {
				t.Errorf("%v:\n got %+v\nwant %+v", window, got, want)
			}
		}
	}
}

func TestARecordHasTheDocumentedBytes(t *testing.T) {
	record := new(oneRecord)
	terms := &store.Terms{Limits: []store.Limit{{Count: 10, Period: time.Minute, Window: store.Fixed}}}
	txn := store.Txn{Charges: []store.Charge{{Record: store.Key{Name: "a"}, Terms: terms, Cost: 3, Need: 3}}}
	_, err := Decide(record, time.UnixMilli(0x010000000000), txn)
	want := "01" + "3c000090" + "60ea00000001" + "03000000000000" + "000000000001" + "0000"
	if got := hex.EncodeToString(record.data); err != nil || got != want {
		t.Errorf("%s, %v; want %s", got, err, want)
	}

	record.data[0]++
	later := hex.EncodeToString(record.data)
	_, err = Decide(record, start, txn)
	if !errors.Is(err, ErrUnreadable) || hex.EncodeToString(record.data) != later {
		t.Errorf("a later version's record gave %v, and became %x", err, record.data)
	}
}

func TestAnArchivedRecordHoldsNothing(t *testing.T) {
	record := new(oneRecord)
	terms := &store.Terms{Limits: []store.Limit{{Count: 10, Period: time.Hour}}, Lease: time.Minute}
	_, err := Decide(record, start, store.Txn{Charges: []store.Charge{{Record: store.Key{Name: "a"}, Terms: terms, Cost: 4, Lease: store.LongLease, Reserve: 4}}})
	if err != nil {
		t.Fatal(err)
	}
	archived, _ := Archive(record.data, start)
	summary, _ := Summarize(archived, start)
	if summary.HasHolds || summary.Used != 4 {
		t.Errorf("%+v", summary)
	}
}
