package descriptors

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
)

// DomainView is a domain as it was understood.
type DomainView struct {
	Domain string     `json:"domain"`
	Rules  []RuleView `json:"rules"`
}

// RuleView is a descriptor that has a rate_limit.
type RuleView struct {
	// Entries are each KEY or KEY=VALUE.
	Entries []string `json:"entries"`
	// Limits is empty if the descriptor is unlimited.
	Limits  []plans.LimitView `json:"limits,omitempty"`
	Effects []string          `json:"effects,omitempty"`
}

// View describes the domains in order of name. It shows values as the files have them.
func (c *Config) View() []DomainView {
	var views []DomainView
	for _, name := range slices.Sorted(maps.Keys(c.domains)) {
		view := DomainView{Domain: name, Rules: []RuleView{}}
		for _, r := range c.domains[name].rules {
			view.Rules = append(view.Rules, r.view())
		}
		views = append(views, view)
	}
	return views
}

func (r *rule) view() (v RuleView) {
	for _, n := range r.path {
		text := n.Key
		if n.Value != "" {
			text += "=" + n.Value
		}
		if v.Entries = append(v.Entries, text); n.shared {
			v.Effects = append(v.Effects, "one count for all of "+text)
		}
	}
	if r.quota {
		v.Effects = append(v.Effects, "quota")
	}
	if len(r.replaces) > 0 {
		v.Effects = append(v.Effects, "replaces "+strings.Join(r.replaces, " and "))
	}
	if r.limits != nil {
		for _, limit := range r.limits.terms.Limits {
			v.Limits = append(v.Limits, viewLimit(limit))
		}
	}
	return v
}

func viewLimit(limit store.Limit) plans.LimitView {
	v := plans.LimitView{
		Name: limit.Name, Rate: plans.FormatRate(&limit), Count: limit.Count, Seconds: int64(limit.Period / time.Second),
		Window: limit.Window.String(), Burst: limit.Burst, Shadow: limit.Shadow,
	}
	if limit.Aligned {
		v.Window = windowAligned
	}
	if limit.Zone != nil {
		v.Zone = limit.Zone.String()
	}
	return v
}
