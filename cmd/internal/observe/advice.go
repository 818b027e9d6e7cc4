package observe

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"go.uber.org/zap/zapcore"

	"github.com/plangate/plangate/plans/parsed"
)

// The kinds of evidence.
const (
	byAddresses = "varied forwarded addresses"
	byAgents    = "many user agents"
)

// SharedBucket is an address under which many anonymous clients seem to be counted.
type SharedBucket struct {
	Address  string `json:"address"`
	Evidence string `json:"evidence"`
	// Setting is the YAML that would tell the clients apart.
	Setting string `json:"setting"`
	Advice  string `json:"advice"`
}

// MarshalLogObject implements zapcore.ObjectMarshaler.
func (b SharedBucket) MarshalLogObject(entry zapcore.ObjectEncoder) error {
	entry.AddString("address", b.Address)
	entry.AddString("evidence", b.Evidence)
	entry.AddString("setting", b.Setting)
	entry.AddString("advice", b.Advice)
	return nil
}

// weigh advises the least trust that would do: up to the nearest entry that varies.
func (e *evidence) weigh(address netip.Addr, id *parsed.Identity) (b SharedBucket, shared bool) {
	depth := slices.IndexFunc(e.forwarded[:], func(seen []netip.Addr) bool { return len(seen) == manyAddresses })
	switch {
	case depth >= 0:
		b = SharedBucket{Evidence: byAddresses, Advice: "If this address is a proxy of yours, put the setting in the policy, and generate Envoy's config again."}
	case len(e.agents) == manyAgents:
		depth = 0
		b = SharedBucket{Evidence: byAgents, Advice: "If this address is a proxy of yours, have it append x-forwarded-for, " +
			"put the setting in the policy, and generate Envoy's config again. If it is a NAT, give its clients keys."}
	default:
		return b, false
	}
	b.Address = address.String()
	hops := e.hops + depth + 1
	if id.TrustedHops > 0 {
		b.Setting = fmt.Sprintf("identity: {trusted_hops: %d}", hops)
		return b, true
	}
	var proxies []string
	for _, prefix := range id.TrustedProxies {
		proxies = append(proxies, strconv.Quote(prefix.String()))
	}
	for _, proxy := range slices.Concat([]netip.Addr{address}, slices.Concat(e.forwarded[:depth]...)) {
		if isInternal(proxy) && !isListed(proxy, id) {
			proxies = append(proxies, strconv.Quote(proxy.String()))
		}
	}
	b.Setting = "identity: {trusted_proxies: [" + strings.Join(proxies, ", ") + "]}"
	b.Advice += fmt.Sprintf(" If the proxy's address changes, and nothing else can reach Envoy, set trusted_hops: %d instead.", hops)
	return b, true
}
