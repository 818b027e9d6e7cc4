package ratelimit

import (
	"time"

	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/internal/wire"
	"github.com/plangate/plangate/ratelimit/descriptors"
)

// Field numbers, by message. Tests hold them to go-control-plane.
const (
	descriptorOverride = 2

	overrideCount      = 1
	overrideUnit       = 2
	overrideMultiplier = 3
)

// unknownUnit stands for a unit that the API lacks. It makes even an empty override differ from none.
const unknownUnit = -time.Second

// keptItems is the most descriptors and entries for which a pooled call keeps memory.
const keptItems = 256

// filesCall is a RateLimitRequest whose descriptors each stand alone.
type filesCall struct {
	request descriptors.Request
	// entries backs those of every descriptor.
	entries []descriptors.Entry
}

// isSmall reports whether the call's memory is worth keeping for the next.
func (c *filesCall) isSmall() bool { return cap(c.entries)+cap(c.request.Descriptors) <= keptItems }

func (c *filesCall) decode(message []byte) error {
	r := &c.request
	r.Domain = ""
	r.Hits = 0
	r.Descriptors = r.Descriptors[:0]
	c.entries = c.entries[:0]

	var in wire.Reader
	for number, field := range in.Fields(message) {
		switch number {
		case requestDomain:
			r.Domain = field.Text()
		case requestHits:
			r.Hits = uint32(field.Uint)
		case requestDescriptors:
			// One too many is enough for the limiter to refuse the call.
			if len(r.Descriptors) <= descriptors.MaxDescriptors {
				r.Descriptors = append(r.Descriptors, descriptors.Descriptor{})
				c.decodeDescriptor(&in, field.Bytes, &r.Descriptors[len(r.Descriptors)-1])
			}
		}
	}
	if in.Malformed {
		return door.ErrMalformed
	}
	return nil
}

func (c *filesCall) decodeDescriptor(in *wire.Reader, message []byte, d *descriptors.Descriptor) {
	firstEntry := len(c.entries)
	for number, field := range in.Fields(message) {
		switch number {
		case descriptorEntries:
			key, value := in.Pair(field.Bytes)
			c.entries = append(c.entries, descriptors.Entry{Key: key, Value: value.Text()})
		case descriptorOverride:
			d.Override = decodeOverride(in, field.Bytes)
		case descriptorHits:
			d.Hits = in.Get(field.Bytes, wrapperValue).Uint
			d.HasHits = true
		case descriptorNegative:
			d.Refund = field.Uint != 0
		}
	}
	d.Entries = c.entries[firstEntry:]
}

// decodeOverride leaves a unit or multiplier that is not valid for the limiter to refuse.
func decodeOverride(in *wire.Reader, message []byte) descriptors.Override {
	override := descriptors.Override{Unit: unknownUnit, Multiplier: 1}
	for number, field := range in.Fields(message) {
		switch number {
		case overrideCount:
			override.Count = uint32(field.Uint)
		case overrideUnit:
			override.Unit = unknownUnit
			unit := int32(field.Uint)
			if unit > 0 && int(unit) < len(unitLengths) {
				override.Unit = unitLengths[unit]
			}
		case overrideMultiplier:
			override.Multiplier = uint32(in.Get(field.Bytes, wrapperValue).Uint)
		}
	}
	return override
}
