package upgrade

import (
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/gate/internal/records"
	"github.com/plangate/plangate/store/ledger"
)

// The bytes of formats 1 and 2 never change, so this package reads them by itself, and the
// stores need not. Numbers are little-endian, and times are Unix milliseconds.

// fields takes fields off the front of some bytes. Past their end it reads zeros.
type fields []byte

func (f *fields) bytes(size int) []byte {
	size = min(size, len(*f))
	taken := (*f)[:size]
	*f = (*f)[size:]
	return taken
}

// number reads up to eight bytes. Only a number of eight can be negative.
func (f *fields) number(size int) (n int64) {
	for _, digit := range slices.Backward(f.bytes(size)) {
		n = n<<8 | int64(digit)
	}
	return n
}

// text reads a length of two bytes, and then as many.
func (f *fields) text() string { return string(f.bytes(int(f.number(2)))) }

// The IDs of the entries that the books take, besides the limits' counters.
const (
	idHoldList    = 0
	idOperatorBan = 4
	idHoldTotals  = 1<<28 + 0
	idOverage     = 1<<28 + 1
	idCreditDrawn = 1<<28 + 2
	idModel       = 2<<28 + 1
	firstLimitID  = 1 << 31
)

// entry is a part of a record. What used, mark and tail mean depends on its id.
type entry struct {
	id                  uint32
	expires, used, mark int64
	tail                fields
}

func (e entry) isLimit() bool { return e.id >= firstLimitID }

// entries are those of one record that have not expired.
type entries []entry

func readEntries(data []byte, now time.Time) (entries, error) {
	_, err := ledger.Summarize(data, now)
	if err != nil {
		return nil, err
	}
	rest := fields(data)
	rest.bytes(1) // The version.
	var all entries
	for len(rest) > 0 {
		e := entry{id: uint32(rest.number(4)), expires: rest.number(6), used: rest.number(7), mark: rest.number(6)}
		e.tail = rest.bytes(int(rest.number(2)))
		if e.id == idHoldList {
			// It comes last, and runs to the end.
			break
		}
		if e.expires > now.UnixMilli() {
			all = append(all, e)
		}
	}
	return all, nil
}

// find returns the zero entry if there is none with an ID.
func (all entries) find(id uint32) entry {
	for _, e := range all {
		if e.id == id {
			return e
		}
	}
	return entry{}
}

// In the name of an account's record, these stand in place of a rule.
const (
	// planDay is followed by a date, and ruleDay by a date, ":" and a meter.
	planDay = "@day:"
	ruleDay = "@use:"
	// credit is the plan's balance, or with ":" and a meter a rule's.
	credit = "@credit"
	// funds and a meter has what a parent has paid for its children.
	funds = "@funds:"
)

// parseMeter reads a rule's name, which ":money" may follow.
func parseMeter(text string) books.Meter {
	rule, isMoney := strings.CutSuffix(text, ":money")
	return books.Meter{Rule: rule, Money: isMoney}
}

// parseBalance reports false for a record that is no balance of format 2.
func parseBalance(name string) (books.BalanceID, bool) {
	owner, _ := records.Parse(name)
	meter, isBalance := strings.CutPrefix(owner.Rule, credit)
	// The wallet is only ever a copy of what some books have.
	isWallet := strings.HasPrefix(meter, ":@")
	return books.BalanceID{Account: owner.Account, Meter: parseMeter(strings.TrimPrefix(meter, ":"))}, isBalance && !isWallet
}

// parseDay reports false for a record that is no day's usage.
func parseDay(name string) (books.ImportedDay, bool) {
	owner, _ := records.Parse(name)
	date, isDay := strings.CutPrefix(owner.Rule, planDay)
	if isDay {
		return books.ImportedDay{Account: owner.Account, Day: date}, true
	}
	dateAndMeter, isDay := strings.CutPrefix(owner.Rule, ruleDay)
	if !isDay {
		return books.ImportedDay{}, false
	}
	date, meter, _ := strings.Cut(dateAndMeter, ":")
	return books.ImportedDay{Account: owner.Account, Day: date, Meter: parseMeter(meter)}, true
}

// BelongsInBooks reports whether a record is a balance or a day's usage. No store needs a copy of those.
func BelongsInBooks(record string) bool {
	_, isBalance := records.ParseBalance(record)
	_, isDay := parseDay(record)
	return isBalance || isDay
}
