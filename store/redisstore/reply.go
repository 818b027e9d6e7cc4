package redisstore

import (
	"errors"
	"time"

	"github.com/plangate/plangate/internal/bypass"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/internal/format"
	"github.com/plangate/plangate/store/ledger"
)

// The script's statuses, after the three of store.Verdict.
const (
	// statusNotFound is for a ticket with no hold.
	statusNotFound = iota + 3
	statusDone
	statusStale
	statusLate
	statusUnreadable
	// statusUndeclared goes on with the names of some keys.
	statusUndeclared
)

var (
	// errStale says that Redis's clock was outside the calendar window that was
	// sent, so the script left the call alone.
	errStale = errors.New("the clock of Redis keeps jumping between calendar windows")
	// errLate says that the decision was past its deadline, so the script left it alone.
	errLate = errors.New("the call reached Redis too late; nothing was charged")
	// errUndeclared says that the call needs its moreKeys, so the script left it alone.
	errUndeclared = errors.New("the call keeps needing more keys")
	errBadReply   = errors.New("the script's reply is malformed")
)

// These bytes start an item that has more than a record.
const (
	// summed goes on with a cost (6 bytes), and a record that lacks that cost.
	summed = 0xFF
	// withCredit goes on with the credit that is left (8 bytes), and the record.
	withCredit = 0xFE
)

// reply reads the script's answer, a list of strings. The first has the time and,
// in a cluster, the entries to add to the index. Then each call but an opPut has one of these:
//
//   - If the full path ran it, one string: a zero byte, a status, and any more that
//     its operation returns.
//   - Otherwise it is an admitted decision, with an item for each charge: the new
//     record, perhaps after summed or withCredit.
type reply struct {
	items []string
	// item is what is unread of the current string.
	item format.Reader
}

func (r *reply) next() {
	if len(r.items) == 0 {
		r.item = format.Reader{Short: true}
		return
	}
	// The bytes are only read, so they need no copy.
	r.item.Rest = bypass.Bytes(r.items[0])
	r.items = r.items[1:]
}

func (r *reply) flag() bool { return r.item.Int(1) == 1 }

func (r *reply) duration() time.Duration { return time.Duration(r.item.Int(6)) * time.Millisecond }

// head reads the first string.
func (r *reply) head() (now time.Time, entries []indexEntry) {
	r.next()
	now = time.UnixMilli(r.item.Int(6))
	for len(r.item.Rest) > 0 {
		entries = append(entries, indexEntry{due: r.item.Int(6), kept: r.flag(), banned: r.flag(), name: r.item.Text()})
	}
	return now, entries
}

// answer fills in the result of the next call.
func (r *reply) answer(c *call, now time.Time) {
	if c.operation == opPut {
		c.err = nil
		return
	}
	r.next()
	ranInFull := len(r.item.Rest) > 0 && r.item.Rest[0] == 0
	if ranInFull {
		c.err = r.readStatus(c, now)
	} else {
		c.err = r.readSteps(c, now)
	}
	if r.item.Short {
		c.err = errBadReply
	}
}

// readSteps works the standings out from the new records.
func (r *reply) readSteps(c *call, now time.Time) (failure error) {
	standings := store.NewStandings(c.txn.Charges)
	c.outcome = store.Outcome{Verdict: store.Admitted, Now: now, Standings: standings}
	c.wasQuick = true
	for i := range c.txn.Charges {
		if i > 0 {
			r.next()
		}
		if len(r.item.Rest) == 0 {
			return errBadReply
		}
		var charged ledger.Charged
		switch r.item.Rest[0] {
		case summed:
			r.item.Bytes(1)
			charged.Lacking = r.item.Int(6)
			c.summedCharges++
		case withCredit:
			r.item.Bytes(1)
			charged.Credit = r.item.Int(8)
		}
		charged.Record = r.item.Rest
		err := ledger.Report(charged, c.txn.Charges[i].Terms, now, &standings[i])
		if err != nil {
			failure = errBadReply
		}
	}
	return failure
}

func (r *reply) readStatus(c *call, now time.Time) error {
	r.item.Bytes(1)
	status := r.item.Int(1)
	switch status {
	case statusStale:
		return errStale
	case statusLate:
		c.wasLate = true
		return errLate
	case statusUnreadable:
		return ledger.ErrUnreadable
	case statusUndeclared:
		for len(r.item.Rest) > 0 {
			c.moreKeys = append(c.moreKeys, r.item.Text())
		}
		return errUndeclared
	}
	if c.operation.hasOutcome() {
		c.outcome = store.Outcome{Verdict: store.Verdict(status), Now: now, Standings: store.NewStandings(c.txn.Charges)}
		for i := range c.outcome.Standings {
			r.readStanding(&c.outcome.Standings[i])
		}
	}
	c.found = status == statusDone
	return nil
}

func (r *reply) readStanding(s *store.Standing) {
	s.NoFreeSlot = r.flag()
	s.Offence = r.flag()
	s.BalanceUnknown = r.flag()
	s.Ban = r.duration()
	s.Backoff = r.duration()
	s.SlotsInUse = int(r.item.Int(4))
	s.Credit = r.item.Int(8)
	for i := range s.Limits {
		s.Limits[i] = store.Usage{
			Used: r.item.Int(6), Beyond: r.item.Int(6), Prepaid: r.item.Int(6),
			Reset: r.duration(), Wait: r.duration(), Spent: r.flag(),
		}
	}
}
