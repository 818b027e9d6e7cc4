package envoy

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/plangate/plangate/plans/parsed"
)

// trust is which proxies are believed about a client's address: so many hops, or
// those in some ranges. The zero value believes none.
type trust struct {
	hops   int
	ranges []string
}

func trustOf(id *parsed.Identity) trust {
	t := trust{hops: id.TrustedHops}
	for _, prefix := range id.TrustedProxies {
		t.ranges = append(t.ranges, prefix.String())
	}
	return t
}

func (t trust) equals(other trust) bool {
	return t.hops == other.hops && slices.Equal(sortedSet(t.ranges), sortedSet(other.ranges))
}

// String writes the trust as a policy's identity would.
func (t trust) String() string {
	if len(t.ranges) > 0 {
		return "trusted_proxies: [" + strings.Join(t.ranges, ", ") + "]"
	}
	return fmt.Sprint("trusted_hops: ", t.hops)
}

// detectors is the manager's list of extensions that find the client's address.
func (m manager) detectors() ownList {
	return ownList{m.config, "original_ip_detection_extensions", ownName}
}

// findsClientItself reports whether the user has said how Envoy finds the client.
// If not, Envoy would believe the client's own x-forwarded-for, so plangate says it.
func (m manager) findsClientItself() bool {
	return m.config.field("use_remote_address").isTrue() || hopsIn(m.config) > 0 || len(m.detectors().theirs()) > 0
}

func hopsIn(config node) int { return config.field("xff_num_trusted_hops").numberOr(0) }

// reviewTrust holds the manager to the policy's trust. It returns what may be
// declared of the peer, as wiring.peer.
func (m manager) reviewTrust(id *parsed.Identity, found *findings) parsed.Fact {
	wanted := trustOf(id)
	actual, appends, known := m.trust(wanted)
	switch {
	case !known && id.TrustsProxies():
		found.conflict("its original_ip_detection_extensions find the client in a way of their own, so the policy's "+
			"identity cannot also have %s; remove one of the two", wanted)
	case !known:
		found.note("plangate believes the client's address that its original_ip_detection_extensions find; " +
			"make sure that no client can choose it")
	case !actual.equals(wanted):
		found.conflict("Envoy finds the client by %s, but the policy by %s. Put %[1]q in the policy's identity, or "+
			"remove use_remote_address, xff_num_trusted_hops and original_ip_detection_extensions, "+
			"and plangate sets Envoy's trust from the policy", actual, wanted)
	case !m.findsClientItself() && m.door() == "":
		found.note("Envoy believed any client's x-forwarded-for. It now finds the client by the policy's %s, "+
			"and adds its peer to that header", wanted)
	}
	if m.listener.isOnSocket() {
		return parsed.FactUnixPeer
	}
	if appends {
		return parsed.FactAppends
	}
	return ""
}

// trust returns whom the manager will trust once plangate is added, and whether it
// adds its peer to x-forwarded-for. With a detector of another kind, neither is known.
func (m manager) trust(wanted trust) (actual trust, appends, known bool) {
	if !m.findsClientItself() {
		return wanted, true, true
	}
	if m.config.field("use_remote_address").isTrue() {
		return trust{hops: hopsIn(m.config)}, !m.config.field("skip_xff_append").isTrue(), true
	}
	// Without use_remote_address, Envoy counts hops from 0.
	detectors := m.detectors().theirs()
	if len(detectors) == 0 {
		return trust{hops: hopsIn(m.config) + 1}, false, true
	}
	xff := configOf(detectors[0], xffType)
	if len(detectors) > 1 || !xff.exists() {
		return trust{}, false, false
	}
	for _, cidr := range xff.field("xff_trusted_cidrs", "cidrs").items() {
		actual.ranges = append(actual.ranges, rangeIn(cidr))
	}
	if len(actual.ranges) == 0 {
		actual.hops = hopsIn(xff) + 1
	}
	skips := xff.field("skip_xff_append")
	return actual, skips.exists() && !skips.isTrue(), true
}

// rangeIn writes one of Envoy's ranges as the policy's are written.
func rangeIn(cidr node) string {
	text := fmt.Sprintf("%s/%d", cidr.field("address_prefix").text(), cidr.field("prefix_len").numberOr(0))
	prefix, err := netip.ParsePrefix(text)
	if err == nil {
		return prefix.Masked().String()
	}
	return text
}
