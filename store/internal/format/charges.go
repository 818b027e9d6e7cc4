package format

import (
	"time"
	"unicode/utf8"

	"github.com/plangate/plangate/store"
)

// CutLabel shortens a label or a name to store.MaxLabel bytes, between two characters.
func CutLabel(text string) string {
	if len(text) <= store.MaxLabel {
		return text
	}
	end := store.MaxLabel
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end]
}

// RefundTime is a refund's ChargedAt as a number: EndOfTime if it has none.
func RefundTime(chargedAt time.Time) int64 {
	if chargedAt.IsZero() {
		return EndOfTime
	}
	return chargedAt.UnixMilli()
}

// Shares lists the percentages of a limit that are reported.
func Shares(notify *store.Notify, limit *store.Limit) []int {
	if notify == nil || limit.Shadow || limit.Period < store.NotifyFrom || limit.Capacity() == 0 {
		return nil
	}
	return notify.At
}

// Threshold is the least usage that reaches a percentage of a limit.
func Threshold(limit *store.Limit, share int) int64 {
	return CeilDiv(limit.Capacity()*int64(share), 100)
}
