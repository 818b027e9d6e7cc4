package ledger

import (
	"encoding/binary"
	"slices"

	"github.com/plangate/plangate/store/internal/format"
)

// A sliding counter divides its period into slots. The newest is in the entry's
// expires and mark. The older ones are in its tail, oldest first. They are small,
// as Redis's Lua pays for every byte of a record: two bytes of expiry, in ticks
// that wrap around, and two of amount. A large amount follows in six more.

// firstSlotSize is the size of a tail's first slot, even if that is cut short.
func firstSlotSize(tail []byte) int {
	if len(tail) >= format.NarrowSlotSize && binary.LittleEndian.Uint16(tail[2:]) == format.WideAmount {
		return format.WideSlotSize
	}
	return format.NarrowSlotSize
}

func slotsAreWhole(tail []byte) bool {
	for len(tail) >= firstSlotSize(tail) {
		tail = tail[firstSlotSize(tail):]
	}
	return len(tail) == 0
}

// slotNumber is the same for all times at which one slot may expire.
func (c counter) slotNumber(expires int64) int64 {
	return format.CeilDiv(expires, format.SlotWidth(c.period))
}

// firstSlot reads the slot at the start of some of the tail.
func (c counter) firstSlot(tail []byte) (expires, amount int64, rest []byte) {
	size := firstSlotSize(tail)
	amount = format.Int(tail[2:format.NarrowSlotSize])
	if size == format.WideSlotSize {
		amount = format.Int(tail[format.NarrowSlotSize:size])
	}
	tick := format.Tick(c.period)
	newest := format.CeilDiv(c.expires, tick)
	ticksBefore := (newest - format.Int(tail[:2])) & (format.TickWrap - 1)
	return (newest - ticksBefore) * tick, amount, tail[size:]
}

func (c counter) appendSlot(tail []byte, expires, amount int64) []byte {
	tail = format.AppendInt(tail, format.CeilDiv(expires, format.Tick(c.period)), 2)
	tail = format.AppendInt(tail, min(amount, format.WideAmount), 2)
	if amount >= format.WideAmount {
		tail = format.AppendInt(tail, amount, 6)
	}
	return tail
}

func (c counter) dropExpiredSlots() {
	for len(c.tail) > 0 {
		expires, amount, rest := c.firstSlot(c.tail)
		if expires > c.now {
			return
		}
		c.used = max(c.used-amount, 0)
		c.tail = rest
	}
}

// slotsFreeAt is when amount has come back.
func (c counter) slotsFreeAt(amount int64) int64 {
	tail := c.tail
	for len(tail) > 0 {
		expires, freed, rest := c.firstSlot(tail)
		amount -= freed
		if amount <= 0 {
			return min(expires, c.expires)
		}
		tail = rest
	}
	return c.expires
}

// addToSlot lets a slot leave the window with its latest charge, so never early.
func (c counter) addToSlot(amount int64) {
	expires := max(c.now+c.period, c.expires)
	if c.mark > 0 && c.slotNumber(expires) != c.slotNumber(c.expires) {
		c.tail = c.appendSlot(slices.Clip(c.tail), c.expires, c.mark)
		c.mark = 0
	}
	c.expires = expires
	c.mark += amount
}

// refundSlot takes up to amount from the slot of a charge, if that is still in the window.
func (c counter) refundSlot(amount, chargedAt int64) {
	number := c.slotNumber(chargedAt + c.period)
	if c.slotNumber(c.expires) == number {
		amount = min(amount, c.mark)
		c.used -= amount
		c.mark -= amount
		return
	}
	tail := c.tail
	for len(tail) > 0 {
		expires, charged, rest := c.firstSlot(tail)
		if c.slotNumber(expires) == number {
			amount = min(amount, charged)
			before := c.tail[:len(c.tail)-len(tail)]
			c.used -= amount
			c.tail = slices.Concat(before, c.appendSlot(nil, expires, charged-amount), rest)
			return
		}
		tail = rest
	}
}

// refundOldestSlots empties slots from the oldest on, which frees the least for later.
func (c counter) refundOldestSlots(amount int64) {
	c.used -= min(amount, c.used)
	for len(c.tail) > 0 {
		expires, charged, rest := c.firstSlot(c.tail)
		if charged > amount {
			c.tail = append(c.appendSlot(nil, expires, charged-amount), rest...)
			return
		}
		c.tail = rest
		amount -= charged
	}
	c.mark -= min(amount, c.mark)
}
