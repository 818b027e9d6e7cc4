package plans

import (
	"time"

	"github.com/plangate/plangate/internal/timetext"
	"github.com/plangate/plangate/store"
)

// The callers of these are moving to package timetext, and to Policy.Override.

// ParseDuration is timetext.ParseDuration.
func ParseDuration(text string) (time.Duration, error) { return timetext.ParseDuration(text) }

// FormatPeriod is timetext.FormatDuration.
func FormatPeriod(length time.Duration) string { return timetext.FormatDuration(length) }

// ParseTime is timetext.ParseTime.
func ParseTime(text string) (time.Time, error) { return timetext.ParseTime(text) }

// LoadZone is timetext.LoadZone.
func LoadZone(name string) (*time.Location, error) { return timetext.LoadZone(name) }

// PlanForKey is Plan and then Override.
func (p *Policy) PlanForKey(name, limits, rules string, renews store.Anniversary) (*Plan, string, error) {
	plan, err := p.Plan(name)
	if err != nil {
		return nil, "", err
	}
	return p.Override(plan, Overrides{Limits: limits, Rules: rules, Renews: renews})
}

// The headers of the built-in styles. Each trio is limit, remaining and reset.
var (
	XRateLimitHeaders = [3]string{"x-ratelimit-limit", "x-ratelimit-remaining", "x-ratelimit-reset"}
	LegacyHeaders     = [3]string{"ratelimit-limit", "ratelimit-remaining", "ratelimit-reset"}
)

// The headers of the IETF draft. The legacy style has PolicyHeader too.
const (
	IETFHeader   = "ratelimit"
	PolicyHeader = "ratelimit-policy"
)
