package view

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/plangate/plangate/internal/money"
	"github.com/plangate/plangate/internal/timetext"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// Terms shows the limits and penalties of a plan or rule.
type Terms struct {
	Limits     []Limit `json:"limits"`
	Concurrent int     `json:"concurrent,omitempty"`
	Lease      string  `json:"lease,omitempty"`
	Ban        string  `json:"ban,omitempty"`
	Backoff    string  `json:"backoff,omitempty"`
}

// Limit shows a store.Limit. Its amounts are decimals if it is Money, and otherwise whole numbers.
type Limit struct {
	Name    string      `json:"name"`
	Rate    string      `json:"rate"`
	Count   json.Number `json:"count"`
	Money   bool        `json:"money,omitempty"`
	Seconds int64       `json:"seconds"`
	Window  string      `json:"window"`
	Burst   json.Number `json:"burst,omitempty"`
	Zone    string      `json:"zone,omitempty"`
	// Beyond is "credit", "overage" or "".
	Beyond string      `json:"beyond,omitempty"`
	Cap    json.Number `json:"cap,omitempty"`
	Hidden bool        `json:"hidden,omitempty"`
	Shadow bool        `json:"shadow,omitempty"`
}

// Amount is a count for JSON: a decimal if it is money, and otherwise a whole number.
func Amount(count int64, isMoney bool) json.Number {
	return json.Number(money.FormatCount(count, isMoney))
}

// OfTerms shows terms.
func OfTerms(t *store.Terms) Terms {
	v := Terms{Limits: []Limit{}, Concurrent: t.Concurrent, Ban: describeBan(t.Ban)}
	for i := range t.Limits {
		v.Limits = append(v.Limits, OfLimit(&t.Limits[i]))
	}
	if t.Concurrent > 0 {
		v.Lease = timetext.FormatDuration(t.Lease)
	}
	if t.MaxBackoff > 0 {
		v.Backoff = "up to " + timetext.FormatDuration(t.MaxBackoff)
	}
	return v
}

// OfLimit shows a limit.
func OfLimit(l *store.Limit) Limit {
	v := Limit{
		Name:    l.Name,
		Rate:    parsed.FormatRate(l),
		Count:   Amount(l.Count, l.Money),
		Money:   l.Money,
		Seconds: int64(l.Period.Seconds()),
		Window:  l.Window.String(),
		Hidden:  l.Hidden,
		Shadow:  l.Shadow,
	}
	switch l.Window {
	case store.Bucket:
		v.Burst = Amount(l.Capacity(), l.Money)
	case store.Calendar:
		v.Zone = l.Zone.String()
	}
	switch l.Beyond {
	case store.BeyondCredit:
		v.Beyond = "credit"
	case store.BeyondOverage:
		v.Beyond = "overage"
	}
	if l.Cap > 0 {
		v.Cap = Amount(l.Cap, l.Money)
	}
	return v
}

// String describes the limit on one line.
func (l Limit) String() string {
	text := strings.TrimSpace(l.Rate + ", " + l.Window + " " + l.Zone)
	if l.Burst != "" {
		text += " of " + l.Burst.String()
	}
	if l.Beyond != "" {
		text += ", then " + l.Beyond
	}
	if l.Cap != "" {
		text += " up to " + l.Cap.String() + " in all"
	}
	if l.Hidden {
		text += ", hidden"
	}
	if l.Shadow {
		text += ", shadow"
	}
	if l.Name != "" {
		text += " (" + l.Name + ")"
	}
	return text
}

func describeBan(ban store.Ban) string {
	if ban.After == 0 {
		return ""
	}
	var lengths []string
	for _, length := range ban.For {
		lengths = append(lengths, timetext.FormatDuration(length))
	}
	when := fmt.Sprintf("after %d within %s", ban.After, timetext.FormatDuration(ban.Within))
	if ban.After == 1 {
		when = "at the first offence"
	}
	return when + ", for " + strings.Join(lengths, ", then ")
}
