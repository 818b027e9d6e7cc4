package placeholder

import (
	"fmt"
	"strconv"
	"time"

	"github.com/plangate/plangate/internal/money"
)

// Values are what a template can show of one answer.
type Values struct {
	// Now is the store's clock.
	Now time.Time
	// Shown is the limit of placeholders that name none. It is nil if no limit applies.
	Shown *Limit
	// Named finds the limit of a placeholder such as {remaining:NAME}, or returns nil.
	Named func(name string) *Limit

	// These are of a refusal, and zero on an admitted request.
	Status               int
	RetryAfter           time.Duration
	Reason, Detail, Rule string
	// Name is that of the limit that refused, or else of the one shown.
	Name string

	Plan, Account, Address, Method, Path string
}

// Limit is the state of one limit.
type Limit struct {
	// Capacity, Remaining and Used are millionths if IsMoney.
	Capacity, Remaining, Used int64
	IsMoney                   bool
	// Reset is the time until more remains.
	Period, Reset time.Duration
}

// field is one placeholder.
type field struct {
	value func(*Values, *Limit) string
	// ofLimit says that the value is of one limit, which the placeholder may name.
	ofLimit bool
	// isText says that the value is no number, so it is escaped, and needs quotes in JSON.
	isText bool
}

var fields = map[string]field{
	"limit":     limitCount(func(l *Limit) int64 { return l.Capacity }),
	"remaining": limitCount(func(l *Limit) int64 { return l.Remaining }),
	"used":      limitCount(func(l *Limit) int64 { return l.Used }),

	"period":           limitNumber(func(_ *Values, l *Limit) string { return wholeSeconds(l.Period) }),
	"reset":            limitNumber(func(_ *Values, l *Limit) string { return wholeSeconds(l.Reset) }),
	"reset_exact":      limitNumber(func(_ *Values, l *Limit) string { return exactSeconds(l.Reset) }),
	"reset_unix":       limitNumber(func(v *Values, l *Limit) string { return wholeSeconds(resetSince1970(v, l)) }),
	"reset_unix_exact": limitNumber(func(v *Values, l *Limit) string { return exactSeconds(resetSince1970(v, l)) }),
	"reset_rfc3339": {
		value:   func(v *Values, l *Limit) string { return RFC3339(v.Now.Add(l.Reset)) },
		ofLimit: true,
		isText:  true,
	},

	"status":            number(func(v *Values) string { return strconv.Itoa(v.Status) }),
	"retry_after":       number(func(v *Values) string { return wholeSeconds(v.RetryAfter) }),
	"retry_after_exact": number(func(v *Values) string { return exactSeconds(v.RetryAfter) }),

	"reason":  text(func(v *Values) string { return v.Reason }),
	"detail":  text(func(v *Values) string { return v.Detail }),
	"rule":    text(func(v *Values) string { return v.Rule }),
	"name":    text(func(v *Values) string { return v.Name }),
	"plan":    text(func(v *Values) string { return v.Plan }),
	"account": text(func(v *Values) string { return v.Account }),
	"address": text(func(v *Values) string { return v.Address }),
	"method":  text(func(v *Values) string { return v.Method }),
	"path":    text(func(v *Values) string { return v.Path }),
}

func limitNumber(value func(*Values, *Limit) string) field { return field{value: value, ofLimit: true} }

func limitCount(count func(*Limit) int64) field {
	return limitNumber(func(_ *Values, l *Limit) string { return money.FormatCount(count(l), l.IsMoney) })
}

func number(value func(*Values) string) field {
	return field{value: func(v *Values, _ *Limit) string { return value(v) }}
}

func text(value func(*Values) string) field {
	f := number(value)
	f.isText = true
	return f
}

func resetSince1970(v *Values, l *Limit) time.Duration {
	return max(v.Now.Add(l.Reset).Sub(time.Unix(0, 0)), 0)
}

// Times are rounded up, so that a caller who waits that long is not early.

func wholeSeconds(d time.Duration) string {
	return strconv.FormatInt(int64((d+time.Second-1)/time.Second), 10)
}

func exactSeconds(d time.Duration) string {
	milliseconds := (d + time.Millisecond - 1).Milliseconds()
	return fmt.Sprintf("%d.%03d", milliseconds/1000, milliseconds%1000)
}

// RFC3339 writes a time in UTC, rounded up to a whole second.
func RFC3339(t time.Time) string { return t.Add(time.Second - 1).UTC().Format(time.RFC3339) }
