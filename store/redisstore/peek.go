package redisstore

import (
	"cmp"
	"context"
	"time"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

// largePeek is the number of charges from which a peek is worked out here. The script
// takes about 6 µs of Redis's time for each, where reading its record takes 0.2.
const largePeek = 16

// snapshot is some records that were read, as ledger.Records and ledger.Sets.
type snapshot struct {
	data map[string][]byte
	// needsScript says that the ledger had more to do than to read them, such as ending a lease.
	needsScript bool
}

func (s *snapshot) Get(key store.Key) []byte { return s.data[key.Name] }

func (s *snapshot) Put(store.Key, []byte, time.Time) { s.needsScript = true }

func (s *snapshot) Members(store.Key, string, string, int) []string {
	s.needsScript = true
	return nil
}

func (s *snapshot) ChangeMembers(store.Key, []string, []string) { s.needsScript = true }

// peekHere reads the records of a peek, and runs the ledger on them. It reports false if
// the script must answer, as it must while Redis fails: only those calls tell the breaker.
func (s *Store) peekHere(ctx context.Context, c *call) bool {
	ctx, cancel := context.WithTimeout(ctx, s.options.Timeout)
	defer cancel()
	primary, err := s.serverOf(ctx, c.name())
	if err != nil || !primary.breaker.Healthy() {
		return false
	}
	records := snapshot{data: map[string][]byte{}}
	var names []string
	for i := range c.txn.Charges {
		for _, key := range c.txn.Charges[i].Keys() {
			_, isListed := records.data[key.Name]
			if key.Name != "" && !isListed {
				records.data[key.Name] = nil
				names = append(names, key.Name)
			}
		}
	}
	data, readErr := s.Read(ctx, names)
	now, clockErr := s.Now(ctx)
	c.err = cmp.Or(readErr, clockErr)
	if c.err != nil {
		return true
	}
	for i, name := range names {
		records.data[name] = data[i]
	}
	c.outcome, c.err = ledger.Decide(&records, now, c.txn)
	return !records.needsScript
}
