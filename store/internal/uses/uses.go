// Package uses notes which records of the class store.ByAccount are in use, so that
// a store can keep each account's latest store.MaxAccountValues, and drop the others.
package uses

import (
	"slices"
	"sync"
	"time"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

// Log has the uses that a store has not yet written down. The zero value is ready for use.
type Log struct {
	mu sync.Mutex
	// accounts has the time of each record's latest use, by the name of the account's own record.
	accounts map[string]map[string]time.Time
}

// Note is called with each decision. Any verdict counts, so a value that has used
// up its limit is kept for as long as it keeps asking.
func (l *Log) Note(txn store.Txn, outcome store.Outcome) {
	if txn.Op != store.OpCharge {
		return
	}
	for i := range outcome.Standings {
		record := txn.Charges[i].Record
		if record.Class == store.ByAccount && hasRecord(&outcome.Standings[i]) {
			l.add(record.Name, outcome.Now)
		}
	}
}

func hasRecord(standing *store.Standing) bool {
	return standing.SlotsInUse > 0 || slices.ContainsFunc(standing.Limits, func(usage store.Usage) bool { return usage.Used > 0 })
}

func (l *Log) add(name string, at time.Time) {
	account := AccountOf(name)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.accounts == nil {
		l.accounts = map[string]map[string]time.Time{}
	}
	if l.accounts[account] == nil {
		l.accounts[account] = map[string]time.Time{}
	}
	l.accounts[account][name] = at
}

// Take empties the log. It returns the time of each record's latest use, by AccountOf.
func (l *Log) Take() map[string]map[string]time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	accounts := l.accounts
	l.accounts = nil
	return accounts
}

// AccountOf returns a record's name up to the end of its owner.
func AccountOf(name string) string { return store.Namespace(name) + ":{" + store.Owner(name) + "}" }

// MayDrop is false for a record with a request in flight, whose cost would be lost
// with it, and for one that this version cannot read.
func MayDrop(data []byte, now time.Time) bool {
	summary, err := ledger.Summarize(data, now)
	return err == nil && !summary.HasHolds
}
