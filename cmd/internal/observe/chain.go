package observe

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/internal/clientaddr"
	"github.com/plangate/plangate/plans"
)

// maxDepth is the most untrusted proxies in a row that the detector sees through.
const maxDepth = 3

// sharedSpace is RFC 6598's range, which clouds and clusters use as a private one.
var sharedSpace = netip.MustParsePrefix("100.64.0.0/10")

// isInternal reports whether an address cannot be a stranger's on the internet.
func isInternal(a netip.Addr) bool {
	return a.IsPrivate() || a.IsLoopback() || a.IsLinkLocalUnicast() || sharedSpace.Contains(a)
}

// chain is where a bucket's address stands in x-forwarded-for.
type chain struct {
	// hops is the trusted_hops that picks the address: 0 for the peer.
	hops int
	// beyond has the entries to its left, nearest first. They end at the first
	// public one, as a stranger may have written any that follow.
	beyond [maxDepth]netip.Addr
}

// readChain fails if the request came through a public address that the policy
// does not name, since the bucket's own address may then be forged.
func readChain(r *gate.Request, address netip.Addr, id *plans.Identity) (c chain, ok bool) {
	list, _ := r.Header(clientaddr.Header)
	peer := r.Peer
	if rest, last := cutLast(list); r.Declared.Has(plans.FactAppends) || last == peer || !peer.IsValid() && last == address {
		if list = rest; !peer.IsValid() {
			peer = last
		}
	}
	if id.TrustsProxies() && peer.IsValid() && peer != address {
		// If the address is no entry, it is a loopback peer, for which Envoy appends its host's address.
		vouched := isVouchedFor(peer, id)
		for rest, hops := list, 1; rest != "" && hops <= maxHops; hops++ {
			var entry netip.Addr
			if rest, entry = cutLast(rest); entry == address {
				if !vouched {
					return c, false
				}
				list, c.hops = rest, hops
				break
			}
			vouched = vouched && isVouchedFor(entry, id)
		}
		if c.hops == 0 && !address.IsLoopback() {
			return c, false
		}
	}
	for depth := range c.beyond {
		if list, c.beyond[depth] = cutLast(list); !isInternal(c.beyond[depth]) {
			break
		}
	}
	return c, true
}

// maxHops is the most that trusted_hops allows.
const maxHops = 32

func isVouchedFor(proxy netip.Addr, id *plans.Identity) bool {
	return isInternal(proxy) || isListed(proxy, id)
}

func isListed(proxy netip.Addr, id *plans.Identity) bool {
	return slices.ContainsFunc(id.TrustedProxies, func(p netip.Prefix) bool { return p.Contains(proxy) })
}

func cutLast(list string) (rest string, last netip.Addr) {
	comma := strings.LastIndexByte(list, ',')
	return list[:max(comma, 0)], gate.ParseAddress(list[comma+1:])
}
