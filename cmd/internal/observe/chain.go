package observe

import (
	"net/netip"

	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/internal/clientaddr"
	"github.com/plangate/plangate/plans/parsed"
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
func readChain(r *gate.Request, address netip.Addr, id *parsed.Identity) (c chain, ok bool) {
	peer, list, known := r.Arrival(id).Received()
	rest, last := clientaddr.CutLast(list)
	if !known && last == address {
		// The sender names no peer, and the list ends in the bucket's own address.
		list = rest
	}
	if id.TrustsProxies() && peer.IsValid() && peer != address {
		found, left, hops := findEntry(address, peer, list, id)
		switch {
		case found == behindStranger, found == absent && !address.IsLoopback():
			return c, false
		case found == behindOwnProxies:
			list = left
			c.hops = hops
		}
		// An absent loopback address is the peer, for which Envoy appended its host's address.
	}
	for depth := range c.beyond {
		list, c.beyond[depth] = clientaddr.CutLast(list)
		if !isInternal(c.beyond[depth]) {
			break
		}
	}
	return c, true
}

// A place says how an address stands in x-forwarded-for.
type place int

const (
	absent place = iota
	behindOwnProxies
	behindStranger
)

// maxHops is the most that trusted_hops allows.
const maxHops = 32

// findEntry looks for an address in the list that a peer sent, from the right. It
// returns the entries to its left, and the trusted_hops that would pick it.
func findEntry(address, peer netip.Addr, list string, id *parsed.Identity) (found place, left string, hops int) {
	found = behindOwnProxies
	proxy := peer
	for hops = 1; list != "" && hops <= maxHops; hops++ {
		if !isInternal(proxy) && !isListed(proxy, id) {
			found = behindStranger
		}
		list, proxy = clientaddr.CutLast(list)
		if proxy == address {
			return found, list, hops
		}
	}
	return absent, "", 0
}

func isListed(proxy netip.Addr, id *parsed.Identity) bool {
	return clientaddr.Trust{Proxies: id.TrustedProxies}.Lists(proxy)
}
