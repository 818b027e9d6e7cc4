package descriptors

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"net/netip"
	"regexp"
	"strings"

	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/plans/parsed"
)

const (
	// shownDigestBytes is how much of a value's SHA-256 stands for it.
	shownDigestBytes = 8
	// shownDescriptors is the most that an event names.
	shownDescriptors = 4
)

// describe fills in an event for a request whose statuses are set.
func (l *Limiter) describe(event *door.Event, r *Request, withinLimits bool) {
	event.Reason = gate.Admitted
	event.Descriptor = (*shownRequest)(r)
	r.refusedBy = nil
	for i := range r.Descriptors {
		d := &r.Descriptors[i]
		refuses := d.Status.Over && !withinLimits
		switch {
		case d.shadowed, refuses && l.options.Shadow:
			event.Shadowed = append(event.Shadowed, d.ruleName()+" "+d.limitName())
		// A quota refuses only along with all other groups, so any other descriptor says more.
		case refuses && (r.refusedBy == nil || r.refusedBy.Status.Quota && !d.Status.Quota):
			event.Reason = gate.Limited
			event.Status = http.StatusTooManyRequests
			event.Rule = d.ruleName()
			event.Limit = d.limitName()
			r.refusedBy = d
		}
	}
}

// shownRequest is a request as operators see it.
type shownRequest Request

// String names the counter that refused the request, or else the first few that it met.
func (r *shownRequest) String() string {
	if r.refusedBy != nil {
		return r.refusedBy.shown(r.Domain)
	}
	var counted []string
	for i := range r.Descriptors {
		d := &r.Descriptors[i]
		if d.limits != nil && len(counted) < shownDescriptors {
			counted = append(counted, d.shown(r.Domain))
		}
	}
	return strings.Join(counted, "; ")
}

// ruleName is the path of the rule that matched, without secrets.
func (d *Descriptor) ruleName() string {
	if d.rule == nil {
		return "(no rule)"
	}
	return d.rule.shown().name
}

// limitName never depends on the request, so that it can label a metric.
func (d *Descriptor) limitName() string {
	if d.Override.Period() > 0 {
		return "override"
	}
	return cmp.Or(d.Status.Limit.Name, parsed.FormatRate(d.Status.Limit))
}

// shown names the descriptor's counter for operators, such as
// "edge: path=/login user=sha256:49915e0d7d4b402e". A value that the client chose
// may be an API key, so it is a digest unless it is an address.
func (d *Descriptor) shown(domain string) string {
	parts := []string{domain + ":"}
	for i, entry := range d.Entries[:min(len(d.Entries), maxDepth)] {
		switch {
		case d.rule != nil && !d.rule.path[i].countsEachValue():
			parts = append(parts, d.rule.shown().entries[i])
		case entry.Value == "" || isAddress(entry.Value):
			parts = append(parts, shorten(entry.Key)+"="+entry.Value)
		default:
			parts = append(parts, shorten(entry.Key)+"="+digestValue(entry.Value))
		}
	}
	return strings.Join(parts, " ")
}

// shownRule is a rule's path as operators see it.
type shownRule struct {
	entries []string
	name    string
}

func (r *rule) shown() *shownRule {
	known := r.shownAs.Load()
	if known != nil {
		return known
	}
	shown := new(shownRule)
	for _, n := range r.path {
		shown.entries = append(shown.entries, showConfigured(n.Entry))
	}
	shown.name = strings.Join(shown.entries, " ")
	r.shownAs.Store(shown)
	return shown
}

// secretKey matches the keys under which a config may list credentials.
var secretKey = regexp.MustCompile(`(?i)key|token|secret|auth|pass|cookie|session|credential|bearer`)

// showConfigured shows an entry of the config. Envoy's generic_key holds a constant.
func showConfigured(entry Entry) string {
	switch {
	case entry.Value == "" || entry.Value == entry.Key:
		return entry.Key
	case entry.Key != "generic_key" && secretKey.MatchString(entry.Key):
		return entry.Key + "=" + digestValue(entry.Value)
	}
	return entry.Key + "=" + entry.Value
}

// isAddress reports whether a value is an IP address or a range. A zone could hold any text.
func isAddress(value string) bool {
	host, _, isRange := strings.Cut(value, "/")
	address, err := netip.ParseAddr(host)
	if err == nil && isRange {
		_, err = netip.ParsePrefix(value)
	}
	return err == nil && address.Zone() == ""
}

func digestValue(value string) string {
	sum := sha256.Sum256([]byte(value))
	return "sha256:" + hex.EncodeToString(sum[:shownDigestBytes])
}
