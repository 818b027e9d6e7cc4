// Package format has the numbers of the stored format, which package ledger
// describes. That package and the Redis script both take them from here.
//
// Numbers are little-endian. Times are Unix milliseconds, and durations milliseconds.
package format

import "encoding/binary"

// Version is a record's first byte.
const Version = 1

// The IDs of the entries that are not a limit's counter. As in a limit's ID, bits
// 28 and 29 give the shape of the tail: see TailShape.
const (
	IDHoldList    = 0
	IDOffences    = 1
	IDBan         = 2
	IDBackoff     = 3
	IDOperatorBan = 4
	IDDeposited   = 5
	IDCorrected   = 6
	IDCreditUsed  = 7
	IDReserved    = 9

	IDHoldSet     = 1<<28 + 0
	IDOverage     = 1<<28 + 1
	IDCreditDrawn = 1<<28 + 2
	IDNotified    = 1<<28 + 3
	IDBanCause    = 1<<28 + 4

	IDLabel = 2<<28 + 0
	// IDDailyRow is only in the days that format 2 wrote.
	IDDailyRow = 2<<28 + 1
	IDMember   = 2<<28 + 2

	// FirstLimitID is the lowest ID of a limit's counter.
	FirstLimitID = 1 << 31
)

// TailShape is 0 for an entry whose tail lists sliding slots. Any other lists
// pairs, unless its ID gives it a tail of its own.
func TailShape(id uint32) uint32 { return id >> 28 & 3 }

// Sizes in bytes.
const (
	// EntrySize is an entry without its tail: ID, expiry, used, mark, the tail's length.
	EntrySize = 4 + 6 + 7 + 6 + 2
	// PairSize is a time and an amount.
	PairSize = 6 + 7
	// ListedHoldSize is a ticket, a time and a reserve.
	ListedHoldSize = 8 + 6 + 6
	// HoldSetSize is the tail of the entry IDHoldSet.
	HoldSetSize = 4 + 4 + 6 + 6 + 6
	// NarrowSlotSize is a sliding slot's expiry and amount. WideSlotSize adds
	// the amount in six bytes, where the narrow one is WideAmount.
	NarrowSlotSize = 2 + 2
	WideSlotSize   = NarrowSlotSize + 6
)

// The bounds of the arithmetic. Lua's numbers are doubles, and hold all of them exactly.
const (
	// WideAmount stands for a sliding slot's amount that does not fit two bytes.
	WideAmount = 0xFFFF
	// TickWrap is where the expiry of a sliding slot wraps around, in ticks.
	TickWrap = 0x10000
	// SlotsPerPeriod bounds both a sliding window's size and its lateness.
	SlotsPerPeriod = 60
	// MaxPairs is the most pairs that a bucket or an excess keeps for refunds.
	MaxPairs = 60
	// MaxUsed is where a counter stops growing, and MaxSum where a bucket's debt
	// and other sums do.
	MaxUsed = 1 << 47
	MaxSum  = 8_000_000_000_000_000
	// MaxWait is the longest wait that a bucket reports: 100 years.
	MaxWait = 100 * 365 * Day
	// EndOfTime is the latest time that the format holds.
	EndOfTime = 1<<48 - 1
	// BurstGrace is how long offences count as one burst, which doubles no backoff.
	BurstGrace = 1000
	// ExcessMemory is how long after its period a reserve can still go back to credit.
	ExcessMemory = Day
	// RefundWithin is how long a reserve whose lease has lapsed waits for the next
	// call on its record, which gives it back.
	RefundWithin = 32 * Day
	// MaxLapses is the most ended leases that one call clears up in a record.
	MaxLapses = 500

	Day = 24 * 60 * 60 * 1000
)

// The first byte of a member of a record's set says what it is. Format 2 also had "c", for a deposit.
const (
	// DueMember goes on with a hold's due time, big-endian so that it sorts, and its ticket.
	DueMember = "d"
	// HoldMember goes on with the ticket and the rest of the hold.
	HoldMember = "t"
	// AfterHoldMembers sorts after each of those.
	AfterHoldMembers = "u"
)

// The bits of a hold's flags.
const (
	// HoldRefunds says that the reserve is given back when the lease lapses.
	HoldRefunds = 1
	// HoldLapsed says that the hold takes no slot, and can be settled until it is due.
	HoldLapsed = 2
	// HoldFunding, times the charge's store.Funding, is added to those.
	HoldFunding = 4
)

// ticksPerPeriod keeps all live slots of a sliding window within one TickWrap.
const ticksPerPeriod = 60_000

// Tick is the unit of a sliding slot's expiry, for a period.
func Tick(period int64) int64 { return CeilDiv(period, ticksPerPeriod) }

// SlotWidth is the time that one sliding slot covers. It is a whole number of
// ticks, so rounding an expiry up to a tick keeps it in its slot.
func SlotWidth(period int64) int64 { return period / SlotsPerPeriod / Tick(period) * Tick(period) }

// CeilDiv divides and rounds up, for a >= 0 and b > 0.
func CeilDiv(a, b int64) int64 { return (a + b - 1) / b }

// Int reads a number of up to eight bytes. Only one of eight can be negative.
func Int(b []byte) int64 {
	var n int64
	for i, digit := range b {
		n |= int64(digit) << (8 * i)
	}
	return n
}

// AppendInt appends n in size bytes.
func AppendInt(b []byte, n int64, size int) []byte {
	var digits [8]byte
	binary.LittleEndian.PutUint64(digits[:], uint64(n))
	return append(b, digits[:size]...)
}

// AppendText appends the length of text in two bytes, and then text.
func AppendText(b []byte, text string) []byte {
	return append(AppendInt(b, int64(len(text)), 2), text...)
}

// Reader takes fields off the front of some bytes. Past their end it reads zeros.
type Reader struct {
	Rest []byte
	// Short says that a field reached past the end.
	Short bool
}

// Bytes reads size bytes.
func (r *Reader) Bytes(size int) []byte {
	if len(r.Rest) < size {
		r.Short = true
		r.Rest = nil
		return nil
	}
	field := r.Rest[:size]
	r.Rest = r.Rest[size:]
	return field
}

// Int reads a number of size bytes.
func (r *Reader) Int(size int) int64 { return Int(r.Bytes(size)) }

// Text reads what AppendText wrote.
func (r *Reader) Text() string { return string(r.Bytes(int(r.Int(2)))) }
