package replay

import (
	"time"

	"github.com/plangate/plangate/cmd/internal/accesslog"
)

// Report is what a replay found. Its times are in UTC.
type Report struct {
	Requests int64     `json:"requests"`
	From     time.Time `json:"from,omitzero"`
	To       time.Time `json:"to,omitzero"`
	// UnreadableLines counts all such lines, and Unreadable names the first few.
	UnreadableLines int64                  `json:"unreadable_lines"`
	Unreadable      []accesslog.Unreadable `json:"unreadable"`

	Result
	// Other and Difference are set where two policies were tried.
	Other      *Result     `json:"other,omitempty"`
	Difference *Difference `json:"difference,omitempty"`
}

// Result is what one policy would have done.
type Result struct {
	Policy   string `json:"policy"`
	Admitted int64  `json:"admitted"`
	Refused  int64  `json:"refused"`
	// Callers counts all of them, and RefusedCallers those with a refusal.
	Callers        int `json:"callers"`
	RefusedCallers int `json:"refused_callers"`
	// Causes and MostRefused have the most refusals first.
	Causes      []CauseResult  `json:"causes"`
	MostRefused []CallerResult `json:"most_refused"`
	Peaks       []PeakRates    `json:"peaks"`
	// Waits are those of all requests that waited for room, whether or not they got it.
	Waits        Waits         `json:"waits,omitzero"`
	LongestWaits []CallerWaits `json:"longest_waits,omitempty"`
	// Unknowns are sentences on what the logs could not tell.
	Unknowns []string `json:"unknowns"`
}

// Refusals counts some refusals, and says when they were.
type Refusals struct {
	Refused int64     `json:"refused"`
	First   time.Time `json:"first"`
	Last    time.Time `json:"last"`
}

// Waits counts some requests that waited. Mean and Longest are in seconds.
type Waits struct {
	Requests int64   `json:"requests"`
	Mean     float64 `json:"mean"`
	Longest  float64 `json:"longest"`
}

// CallerWaits is the Waits of one caller.
type CallerWaits struct {
	Caller string `json:"caller"`
	Waits
}

// CauseResult is the refusals by one limit, or for another reason.
type CauseResult struct {
	// Cause is the limit's name, or a reason such as "unauthenticated".
	Cause string `json:"cause"`
	// Shadow says that the limit would have refused, but only reports.
	Shadow bool `json:"shadow,omitempty"`
	Refusals
	Callers int `json:"callers"`
}

// CallerResult is the refusals of one caller.
type CallerResult struct {
	// Caller is an account, or an address.
	Caller   string `json:"caller"`
	Plan     string `json:"plan,omitempty"`
	Requests int64  `json:"requests"`
	Refusals
	// Causes counts the refusals by their CauseResult.Cause.
	Causes map[string]int64 `json:"causes"`
}

// PeakRates tells how many requests a plan's callers sent, admitted or not, each
// in their own busiest period of the clock.
type PeakRates struct {
	// Plan is "" for callers who have none.
	Plan string `json:"plan"`
	// Per is "second", "minute", "hour" or "day".
	Per     string `json:"per"`
	Callers int    `json:"callers"`
	// Half of the callers stayed at or below P50, and so on.
	P50 int64 `json:"p50"`
	P90 int64 `json:"p90"`
	P99 int64 `json:"p99"`
	Max int64 `json:"max"`
}

// Difference is what changes from the first policy to the other.
type Difference struct {
	Change
	// Callers has those with the most changed requests first.
	Callers []CallerChange `json:"callers"`
}

// Change counts the requests that only the other policy refuses, or admits.
type Change struct {
	NewlyRefused  int64 `json:"newly_refused"`
	NewlyAdmitted int64 `json:"newly_admitted"`
}

// CallerChange is the Change of one caller.
type CallerChange struct {
	Caller string `json:"caller"`
	Change
}
