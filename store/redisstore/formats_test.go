package redisstore

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

// The files in testdata have records and sets as the ledger of e21c408 (format 1) and
// of 5c854b7 (format 2) left them at noon on 10 January 2028. They are never rewritten.
//
// Both have a banned address, and two listed holds with a lease of 10 minutes: ticket 1
// reserved 100 twenty minutes before, and ticket 2 reserved 10 a minute before.
// Format 2 also has a deposit of 1,000, and followed holds that draw on it:
//
//	Ticket  Reserve  State
//	3       1        lapsed
//	4       400      refunded, as it was never renewed
//	5       20       renewed
//	6       300      not yet renewed

// earlierData runs calls on a file's data, in Redis and in the ledger.
type earlierData struct {
	t     *testing.T
	store *Store
	twin  *twin
	now   time.Time
}

func openEarlierData(t *testing.T, file string) *earlierData {
	text, err := os.ReadFile("testdata/" + file)
	must(t, err)
	var dump struct {
		Records map[string]string
		Sets    map[string][]string
	}
	must(t, json.Unmarshal(text, &dump))
	unhex := func(text string) []byte {
		data, err := hex.DecodeString(text)
		must(t, err)
		return data
	}
	server := testenv.StartRedis(t)
	d := &earlierData{t: t, twin: newTwin(), now: time.Date(2028, 1, 10, 12, 0, 0, 0, time.UTC)}
	d.store = open(t, server.URL(), func() time.Time { return d.now })
	for name, data := range dump.Records {
		d.twin.data[name] = unhex(data)
		server.Do(t, "set", name, unhex(data))
	}
	for name, members := range dump.Sets {
		for _, member := range members {
			d.twin.set(name + setSuffix)[string(unhex(member))] = true
			must(t, server.Client.ZAdd(t.Context(), name+setSuffix, redis.Z{Member: unhex(member)}).Err())
		}
	}
	return d
}

func (d *earlierData) run(op operation, ticket uint64, charge store.Charge, cost int64) *call {
	d.t.Helper()
	charge.Cost = cost
	c := &call{operation: op, txn: store.Txn{Ticket: ticket, Charges: []store.Charge{charge}}}
	must(d.t, d.twin.compareBatch(d.store, []*call{c}, d.now))
	if !op.hasOutcome() && !c.found {
		d.t.Errorf("the hold of ticket %d was not found", ticket)
	}
	return c
}

func (d *earlierData) expect(charge store.Charge, used int64, slots int) {
	d.t.Helper()
	standing := d.run(opPeek, 0, charge, 0).outcome.Standings[0]
	if standing.Limits[0].Used != used || standing.SlotsInUse != slots {
		d.t.Errorf("%d used and %d slots, want %d and %d", standing.Limits[0].Used, standing.SlotsInUse, used, slots)
	}
}

var listedCharge = store.Charge{Record: store.KeyOf("n:{a:acme}"), Terms: &store.Terms{
	Limits: []store.Limit{{Count: 1000, Period: store.Day, Window: store.Fixed}}, Concurrent: 9, Lease: 10 * time.Minute,
}}

func TestListedHoldsAndBansOfEarlierFormatsOpen(t *testing.T) {
	for file, cause := range map[string]string{"format1.json": "", "format2.json": "day"} {
		d := openEarlierData(t, file)
		d.expect(listedCharge, 110, 1)
		d.run(opSettle, 1, listedCharge, 7)
		d.expect(listedCharge, 17, 1)
		d.now = d.now.Add(9 * time.Minute)
		d.expect(listedCharge, 17, 0)
		d.run(opSettle, 2, listedCharge, 30)
		d.expect(listedCharge, 37, 0)

		ban, err := ledger.Summarize(d.twin.data["n:{ip:192.0.2.1}"], d.now)
		if err != nil || ban.BannedUntil.Sub(d.now) != 51*time.Minute || ban.BanLimit != cause {
			t.Errorf("%s: the ban is %+v, %v", file, ban, err)
		}

		// A settlement may also be the first to meet the list.
		d = openEarlierData(t, file)
		d.run(opSettle, 2, listedCharge, 3)
		d.run(opSettle, 1, listedCharge, 4)
		d.expect(listedCharge, 7, 0)
	}
}

func TestFollowedHoldsOfFormat2Open(t *testing.T) {
	d := openEarlierData(t, "format2.json")
	c := store.Charge{
		Record: store.KeyOf("n:{a:acme}:spend"), Credit: store.KeyOf("n:{a:acme}:@credit"),
		Terms: &store.Terms{Limits: []store.Limit{{Period: store.Month, Window: store.Calendar, Beyond: store.BeyondCredit}}, Concurrent: 9},
	}
	d.expect(c, 1+20+300, 2)
	d.now = d.now.Add(time.Minute)
	d.expect(c, 1+20, 0)
	d.run(opRenew, 4, c, 0)
	d.expect(c, 1+20+400, 1)
	for ticket := uint64(3); ticket <= 6; ticket++ {
		d.run(opSettle, ticket, c, 5)
	}
	d.expect(c, 20, 0)

	balance, exists, err := ledger.ReadBalance(d.twin.data[c.Credit.Name])
	if got := fmt.Sprint(balance, exists, err); got != "{1000 20} true <nil>" {
		t.Errorf("the balance is %s", got)
	}
	// The books are yet to copy the day.
	day, err := ledger.Summarize(d.twin.data["n:{a:acme}:@use"], d.now)
	if err != nil || day.Expires.IsZero() {
		t.Errorf("the day is %+v, %v", day, err)
	}
}
