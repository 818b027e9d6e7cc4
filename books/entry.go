package books

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/store"
)

// Entry is what an admitted request used, or several requests with one key. Its JSON
// is part of the gate's ticket, and of the stored format.
type Entry struct {
	// At is when the request was admitted, in Unix milliseconds on the store's clock.
	At    int64  `json:"at"`
	KeyID string `json:"key,omitempty"`
	// User is the end user whom the request names.
	User string `json:"user,omitempty"`
	// HistoryDays is how long its usage is kept. With 0 it is in no day's usage.
	HistoryDays int `json:"days,omitempty"`
	// Call is nil for a request that is only summed.
	Call  *Call  `json:"call,omitempty"`
	Lines []Line `json:"lines"`
}

// Call is a request that costs money or tokens, and so gets a record of its own.
type Call struct {
	// ID makes the call count once, however often it is written.
	ID      string `json:"id"`
	Account string `json:"account"`
	Method  string `json:"method,omitempty"`
	// Path has no query.
	Path string `json:"path,omitempty"`
	// Status is 0 if the request ended before it had one.
	Status int    `json:"status,omitempty"`
	Model  string `json:"model,omitempty"`
	// Usage has the tokens and items, by the names that prices have for them.
	Usage map[string]int64 `json:"usage,omitempty"`
	Basis Basis            `json:"basis"`
}

// Basis says where a call's amounts came from.
type Basis string

// The bases.
const (
	// Reported amounts were stated by the response, or fixed by the policy.
	Reported Basis = "reported"
	// Estimated amounts stand in for those that the response did not state.
	Estimated Basis = "estimated"
	// Unpriced usage was charged at the nearest price.
	Unpriced Basis = "unpriced"
	// Lost is for a call whose follower died. It has what had passed until then.
	Lost Basis = "lost"
)

// Meter is what usage is summed under.
type Meter struct {
	// Rule is in lower case. It is "" for what requests cost the plan.
	Rule string `json:"rule,omitempty"`
	// Money says that the amounts are millionths.
	Money bool `json:"money,omitempty"`
}

// Wallet names the balance that all meters in money share.
var Wallet = Meter{Money: true}

// Balance names the balance that pays for a meter.
func (m Meter) Balance() Meter {
	if m.Money {
		return Wallet
	}
	return m
}

// Line is what one account owes under one meter, or one cap.
type Line struct {
	Account string `json:"account"`
	Plan    string `json:"plan,omitempty"`
	Meter
	Model  string `json:"model,omitempty"`
	Amount int64  `json:"amount"`
	// OnlyCounts says that the line is no usage, as another line has that. So it is with a cap.
	OnlyCounts bool `json:"only_counts,omitempty"`
	// OfModel says that the amount is a language model's price for the call. Several rules may limit that one cost.
	OfModel bool `json:"of_model,omitempty"`

	// Record names the record in the store that has the Counters.
	Record   string        `json:"record,omitempty"`
	Counters []Counter     `json:"counters,omitempty"`
	Funding  store.Funding `json:"funding,omitempty"`
}

// beyond returns the counter whose limit has a Beyond, or nil.
func (l *Line) beyond() *Counter {
	for i := range l.Counters {
		if l.Counters[i].Limit.Beyond != store.BeyondRefuse {
			return &l.Counters[i]
		}
	}
	return nil
}

// GoesBeyond reports whether credit or overage may pay for the line.
func (l *Line) GoesBeyond() bool { return l.beyond() != nil }

// Billed reports whether the line can cost the account money.
func (l *Line) Billed() bool { return l.Money || l.GoesBeyond() }

// HasPeriodsOf reports whether a line falls in the same periods as the entry's only one, so that the two can be summed.
func (e *Entry) HasPeriodsOf(line *Line) bool {
	return slices.Equal(e.Lines[0].Counters, line.Counters)
}

// Validate checks what the books take on trust, for an entry that was read from text.
func (e *Entry) Validate() error {
	texts := []string{e.KeyID, e.User}
	isInRange := e.At > 0 && e.At < maxTime && e.HistoryDays >= 0 && e.HistoryDays <= int(store.MaxPeriod/store.Day)
	if e.Call != nil {
		texts = append(texts, e.Call.ID, e.Call.Account, e.Call.Method, e.Call.Path, e.Call.Model, string(e.Call.Basis))
		isInRange = isInRange && e.Call.ID != "" && e.Call.Status >= 0 && e.Call.Status <= MaxStatus
	}
	for i := range e.Lines {
		line := &e.Lines[i]
		texts = append(texts, line.Account, line.Plan, line.Rule, line.Model)
		isInRange = isInRange && line.Amount >= 0 && line.Amount <= store.MaxCount
		isInRange = isInRange && len(line.Record) <= maxRecordName && !strings.ContainsRune(line.Record, 0)
		for _, counter := range line.Counters {
			isInRange = isInRange && counter.Limit.Validate() == nil && counter.Ends >= 0 && counter.Ends < maxTime
		}
	}
	if !isInRange || slices.ContainsFunc(texts, func(text string) bool { return text != Text(text) }) {
		return errors.New("an entry has a number or a text that the books do not take")
	}
	return nil
}

// Day is the entry's date in UTC.
func (e *Entry) Day() string { return time.UnixMilli(e.At).UTC().Format(time.DateOnly) }

const (
	// MaxStatus is the highest status of a call.
	MaxStatus = 999
	// maxText is the most bytes that are kept of a text which a client wrote. With
	// maxRecordName it keeps every key within what PostgreSQL can index.
	maxText       = 256
	maxRecordName = 1500
	// maxTime is the year 10889, in Unix milliseconds.
	maxTime = 1 << 48
)

// Text returns a copy of a client's text that every database takes: short, in UTF-8, and with no NUL.
func Text(text string) string {
	text = strings.ToValidUTF8(text[:min(len(text), maxText)], "?")
	return strings.Clone(strings.ReplaceAll(text, "\x00", "?"))
}
