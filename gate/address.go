package gate

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/plangate/plangate/plans"
)

// ForwardedFor is the header in which proxies list the addresses that they saw.
const ForwardedFor = "x-forwarded-for"

// clientAddress is the client as the trusted proxies saw it. Envoy's answer
// stands unless there is none, its config is older than the policy's trust, or it
// may be Envoy giving up: on an entry with a port, Envoy silently answers with its peer.
func clientAddress(r *Request, id *plans.Identity) netip.Addr {
	answer, peer := plainAddress(r.Address), plainAddress(r.Peer)
	fallback := answer
	if trustsOtherwise(r, id) {
		list, _ := r.Header(ForwardedFor)
		_, last := cutLast(list)
		fallback = cmp.Or(peer, ParseAddress(last))
	} else if !answer.IsValid() {
		fallback = peer
	}
	if !id.TrustsProxies() || !fallback.IsValid() {
		return fallback
	}
	appended := r.declares(plans.FactAppends)
	switch {
	case !peer.IsValid() && !appended:
		// There is no telling whose the last entry is.
		return fallback
	case id.TrustedHops == 0 && !isTrusted(id, fallback):
		return fallback
	case id.TrustedHops > 0 && peer.IsValid() && fallback != peer:
		return fallback
	}
	list, _ := r.Header(ForwardedFor)
	if rest, last := cutLast(list); appended || ParseAddress(last) == peer {
		list = rest
	}
	for hop := 1; list != ""; hop++ {
		var entry string
		list, entry = cutLast(list)
		address := ParseAddress(entry)
		if hop == id.TrustedHops || id.TrustedHops == 0 && (list == "" || !isTrusted(id, address)) {
			if address.IsValid() {
				return address
			}
			break
		}
	}
	// Never an entry further left: the client wrote those.
	return fallback
}

// trustsOtherwise reports whether Envoy found the client by other settings than
// the policy's. A config that declares its trust also appends its peer.
func trustsOtherwise(r *Request, id *plans.Identity) bool {
	_, rest, declared := strings.Cut(r.Declared, " "+plans.TrustPrefix)
	trust, _, _ := strings.Cut(rest, " ")
	return declared && trust != id.Trust && r.declares(plans.FactAppends)
}

func isTrusted(id *plans.Identity, address netip.Addr) bool {
	return slices.ContainsFunc(id.TrustedProxies, func(p netip.Prefix) bool { return p.Contains(address) })
}

func cutLast(list string) (rest, last string) {
	comma := strings.LastIndexByte(list, ',')
	return list[:max(comma, 0)], list[comma+1:]
}

// ParseAddress reads an address as proxies write them: bare, with a port, in
// brackets or IPv4-mapped. Anything else gives the zero Addr.
func ParseAddress(text string) netip.Addr {
	if text = strings.TrimSpace(text); text == "" {
		return netip.Addr{}
	}
	if address, err := netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(text, "["), "]")); err == nil {
		return plainAddress(address)
	}
	withPort, _ := netip.ParseAddrPort(text) // The zero value holds the zero Addr.
	return plainAddress(withPort.Addr())
}

func plainAddress(address netip.Addr) netip.Addr { return address.Unmap().WithZone("") }
