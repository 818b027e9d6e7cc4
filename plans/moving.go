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
