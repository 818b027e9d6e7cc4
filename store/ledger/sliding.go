package ledger

import (
	"encoding/binary"
	"slices"
)

// A sliding counter's older slots are small, as Redis's Lua pays for every byte
// of a record. Each is two bytes of its expiry, in ticks and wrapped around, and
// two of its amount; or wideAmount there, and then the amount in six.
const (
	narrowSlotSize = 4
	wideAmount     = 0xFFFF
	// ticksPerPeriod keeps all live slots within one wrap of the newest.
	ticksPerPeriod = 60_000
)

// slidingSlotSize is the size of a tail's first slot, even if it is cut short.
func slidingSlotSize(tail []byte) int {
	if len(tail) >= narrowSlotSize && binary.LittleEndian.Uint16(tail[2:]) == wideAmount {
		return narrowSlotSize + 6
	}
	return narrowSlotSize
}

func wholeSlidingSlots(tail []byte) bool {
	for len(tail) >= slidingSlotSize(tail) {
		tail = tail[slidingSlotSize(tail):]
	}
	return len(tail) == 0
}

// Tick is the unit of a sliding slot's expiry, and Width the time that one slot
// covers, for a period; all in milliseconds. A slot's expiry is rounded up to a
// tick, which keeps it in its slot.
func Tick(period int64) int64 { return ceilDiv(period, ticksPerPeriod) }

// Width is a whole number of ticks.
func Width(period int64) int64 { return period / slotsPerPeriod / Tick(period) * Tick(period) }

// cell numbers the slot that expires at this time.
func (c counter) cell(expires int64) int64 { return ceilDiv(expires, Width(c.period)) }

// firstSlot reads the slot at the start of some of the tail.
func (c counter) firstSlot(tail []byte) (expires, amount int64, rest []byte) {
	tick, size := Tick(c.period), slidingSlotSize(tail)
	newest := ceilDiv(c.expires, tick)
	if amount = Uint(tail[2:narrowSlotSize]); size > narrowSlotSize {
		amount = Uint(tail[narrowSlotSize:size])
	}
	return (newest - (newest-Uint(tail[:2]))&0xFFFF) * tick, amount, tail[size:]
}

func (c counter) appendSlidingSlot(tail []byte, expires, amount int64) []byte {
	tail = AppendUint(AppendUint(tail, ceilDiv(expires, Tick(c.period)), 2), min(amount, wideAmount), 2)
	if amount >= wideAmount {
		return AppendUint(tail, amount, 6)
	}
	return tail
}

func (c counter) dropExpiredSlots() {
	for len(c.tail) > 0 {
		expires, amount, rest := c.firstSlot(c.tail)
		if expires > c.now {
			return
		}
		c.used, c.tail = max(c.used-amount, 0), rest
	}
}

// slotsFreeAt is when amount has come back.
func (c counter) slotsFreeAt(amount int64) int64 {
	for tail := c.tail; len(tail) > 0; {
		expires, freed, rest := c.firstSlot(tail)
		if amount, tail = amount-freed, rest; amount <= 0 {
			return min(expires, c.expires)
		}
	}
	return c.expires
}

// addToSlot lets a slot leave the window with its latest charge, so never early.
func (c counter) addToSlot(amount int64) {
	expires := max(c.now+c.period, c.expires)
	if c.mark > 0 && c.cell(expires) != c.cell(c.expires) {
		c.tail, c.mark = c.appendSlidingSlot(slices.Clip(c.tail), c.expires, c.mark), 0
	}
	c.expires, c.mark = expires, c.mark+amount
}

func (c counter) refundSlot(amount, at int64) {
	cell := c.cell(at + c.period)
	if c.cell(c.expires) == cell {
		amount = min(amount, c.mark)
		c.used, c.mark = c.used-amount, c.mark-amount
		return
	}
	for tail := c.tail; len(tail) > 0; {
		expires, charged, rest := c.firstSlot(tail)
		if c.cell(expires) == cell {
			amount = min(amount, charged)
			c.used -= amount
			c.tail = slices.Concat(c.tail[:len(c.tail)-len(tail)], c.appendSlidingSlot(nil, expires, charged-amount), rest)
			return
		}
		tail = rest
	}
}

// refundOldest empties slots from the oldest on, which frees the least for later.
func (c counter) refundOldest(amount int64) {
	c.used -= min(amount, c.used)
	for len(c.tail) > 0 {
		expires, charged, rest := c.firstSlot(c.tail)
		if charged > amount {
			c.tail = append(c.appendSlidingSlot(nil, expires, charged-amount), rest...)
			return
		}
		c.tail, amount = rest, amount-charged
	}
	c.mark -= min(amount, c.mark)
}
