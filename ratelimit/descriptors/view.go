package descriptors

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/internal/timetext"
	"github.com/plangate/plangate/plans/view"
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
	Limits  []view.Limit `json:"limits,omitempty"`
	Effects []string     `json:"effects,omitempty"`
}

// View describes the domains in order of name. It shows values as the config has them.
func (c *Config) View() []DomainView {
	var views []DomainView
	for _, name := range slices.Sorted(maps.Keys(c.domains)) {
		domain := DomainView{Domain: name, Rules: []RuleView{}}
		for _, r := range c.domains[name].rules {
			domain.Rules = append(domain.Rules, r.view())
		}
		views = append(views, domain)
	}
	return views
}

func (r *rule) view() (v RuleView) {
	for _, n := range r.path {
		text := n.Key
		if n.Value != "" {
			text += "=" + n.Value
		}
		v.Entries = append(v.Entries, text)
		if n.shareThreshold {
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

func viewLimit(limit store.Limit) view.Limit {
	v := view.OfLimit(&limit)
	if limit.Aligned {
		v.Window = windowAligned
		v.Zone = ""
	}
	if limit.Renews.Month > time.January {
		v.Zone += " from " + limit.Renews.Month.String()
	}
	return v
}

// Dump writes one line for each limit, as envoyproxy/ratelimit's /rlconfig does.
// A nil Config has none.
func (c *Config) Dump(w io.Writer) {
	if c == nil {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(c.domains)) {
		for _, r := range c.domains[name].rules {
			r.dump(w, name)
		}
	}
}

func (r *rule) dump(w io.Writer, domain string) {
	const line = "%s: unit=%s requests_per_unit=%d, shadow_mode: %t, quota_mode: %t\n"
	path := domain
	for _, n := range r.path {
		path += "." + n.joined()
	}
	if r.limits == nil {
		fmt.Fprintf(w, line, path, "UNKNOWN", 0, r.shadow, r.quota)
		return
	}
	for _, limit := range r.limits.terms.Limits {
		fmt.Fprintf(w, line, path, unitName(limit.Period), limit.Count, limit.Shadow, r.quota)
	}
}

// unitName is the format's name for a period or, if it has none, a policy's.
func unitName(period time.Duration) string {
	for name, length := range Units {
		if length == period {
			return name
		}
	}
	return timetext.FormatDuration(period)
}
