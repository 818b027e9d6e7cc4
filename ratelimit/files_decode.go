package ratelimit

import (
	"fmt"
	"time"

	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/internal/wire"
	"github.com/plangate/plangate/ratelimit/descriptors"
	"github.com/plangate/plangate/store"
)

const descriptorOverride = 2

// unitPeriods has the length of each unit of the API, at its number.
var unitPeriods = [...]time.Duration{0, time.Second, time.Minute, time.Hour, store.Day, store.Month, store.Year, store.Week}

var errOverrideUnit = fmt.Errorf("%w: a limit override has no known unit", descriptors.ErrInvalid)

// filesCall is a RateLimitRequest whose descriptors each stand alone.
type filesCall struct {
	request descriptors.Request
	// entries backs those of every descriptor.
	entries []descriptors.Entry
}

// isSmall reports whether the call's memory is worth keeping for the next.
func (c *filesCall) isSmall() bool { return cap(c.entries)+cap(c.request.Descriptors) <= 256 }

func (c *filesCall) decode(message []byte) error {
	var in wire.Reader
	var err error
	r := &c.request
	r.Domain, r.Hits, r.Descriptors, c.entries = "", 0, r.Descriptors[:0], c.entries[:0]
	for number, field := range in.Fields(message) {
		switch {
		case number == requestDomain:
			r.Domain = field.Text()
		case number == requestHits:
			r.Hits = uint32(field.Uint)
		// One too many is enough for the limiter to refuse the call.
		case number == requestDescriptors && len(r.Descriptors) <= descriptors.MaxDescriptors:
			r.Descriptors = append(r.Descriptors, descriptors.Descriptor{})
			if !c.decodeDescriptor(&in, field.Bytes, &r.Descriptors[len(r.Descriptors)-1]) {
				err = errOverrideUnit
			}
		}
	}
	if in.Malformed {
		return door.ErrMalformed
	}
	return err
}

// decodeDescriptor fails for an override without a known unit.
func (c *filesCall) decodeDescriptor(in *wire.Reader, message []byte, d *descriptors.Descriptor) bool {
	first, overridden := len(c.entries), false
	for number, field := range in.Fields(message) {
		switch number {
		case descriptorEntries:
			key, value := in.Pair(field.Bytes)
			c.entries = append(c.entries, descriptors.Entry{Key: key, Value: value.Text()})
		case descriptorOverride:
			d.Override.Count, overridden = uint32(in.Get(field.Bytes, limitCount).Uint), true
			if unit := in.Get(field.Bytes, limitUnit).Uint; unit < uint64(len(unitPeriods)) {
				d.Override.Period = unitPeriods[unit]
			}
		case descriptorHits:
			d.Hits, d.HasHits = in.Get(field.Bytes, wrapperValue).Uint, true
		case descriptorNegative:
			d.Refund = field.Uint != 0
		}
	}
	d.Entries = c.entries[first:]
	return !overridden || d.Override.Period > 0
}
