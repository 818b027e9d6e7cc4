package ratelimit

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/plangate/plangate/internal/wire"
	"github.com/plangate/plangate/ratelimit/descriptors"
)

// unlimitedRemaining is what the format says remains of an unlimited descriptor.
const unlimitedRemaining = math.MaxUint32

func codeOf(allowed bool) uint64 {
	if allowed {
		return codeOK
	}
	return codeOverLimit
}

// wholeSeconds rounds up.
func wholeSeconds(d time.Duration) int64 { return int64((d + time.Second - 1) / time.Second) }

// descriptorPeriod is that of a descriptor's limit. An override keeps the unit in which it came.
func descriptorPeriod(d *descriptors.Descriptor) apiPeriod {
	if d.Override.Period() > 0 {
		return periodIn(d.Override.Unit, d.Override.Period())
	}
	return periodOf(d.Status.Limit.Period)
}

// encodeStatuses writes a RateLimitResponse with one status for each descriptor.
func encodeStatuses(allowed bool, all []descriptors.Descriptor) wire.Message {
	m := make(wire.Message, 0, 2+32*len(all)).Uint(responseCode, codeOf(allowed))
	for i := range all {
		m = addDescriptorStatus(m, &all[i])
	}
	return m
}

func addDescriptorStatus(m wire.Message, d *descriptors.Descriptor) wire.Message {
	s := &d.Status
	m, status := m.Open(responseStatuses)
	m = m.Uint(statusCode, codeOf(!s.Over))
	if s.Unlimited {
		m = m.Uint(statusRemaining, unlimitedRemaining)
	} else if s.Limit != nil {
		m = addLimitStatus(m, s.Limit, descriptorPeriod(d), s.Remaining, wholeSeconds(s.Reset))
	}
	return m.Close(status)
}

// addLimitHeaders adds three named headers to a list of the reply, or none if there
// are no names. They describe the last descriptor that refuses, or else the first
// with the least remaining.
func addLimitHeaders(m wire.Message, list wire.Number, names []string, all []descriptors.Descriptor) wire.Message {
	if len(names) == 0 {
		return m
	}
	var shown *descriptors.Status
	least := int64(unlimitedRemaining)
	for i := range all {
		s := &all[i].Status
		refuses := s.Over && !s.Quota
		if s.Limit != nil && (s.Remaining < least || refuses) {
			shown = s
			least = s.Remaining
		}
	}
	if shown == nil {
		return m
	}
	for i, value := range [...]int64{shown.Limit.Capacity(), shown.Remaining, wholeSeconds(shown.Reset)} {
		m = m.Pair(list, names[i], strconv.FormatInt(value, 10))
	}
	return m
}

// addUnitHeaders adds two headers for each period, such as RateLimit-Limit-Minutes and
// RateLimit-Remaining-Minutes. They describe its first descriptor with the least remaining.
func addUnitHeaders(m wire.Message, all []descriptors.Descriptor) wire.Message {
	var periods []apiPeriod
	var shown []*descriptors.Status
	for i := range all {
		s := &all[i].Status
		if s.Limit == nil {
			continue
		}
		period := descriptorPeriod(&all[i])
		known := slices.Index(periods, period)
		if known < 0 {
			periods = append(periods, period)
			shown = append(shown, s)
		} else if s.Remaining < shown[known].Remaining {
			shown[known] = s
		}
	}
	for i, s := range shown {
		suffix := headerSuffix(periods[i])
		m = m.Pair(responseHeaders, "RateLimit-Limit-"+suffix, strconv.FormatInt(s.Limit.Capacity(), 10))
		m = m.Pair(responseHeaders, "RateLimit-Remaining-"+suffix, strconv.FormatInt(s.Remaining, 10))
	}
	return m
}

// headerSuffix is such as "Minutes", or "15Minutes".
func headerSuffix(period apiPeriod) string {
	name := period.unit.String()
	plural := name[:1] + strings.ToLower(name[1:]) + "s"
	if period.multiplier == 1 {
		return plural
	}
	return strconv.FormatUint(uint64(period.multiplier), 10) + plural
}
