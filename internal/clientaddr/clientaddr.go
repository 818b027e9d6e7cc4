// Package clientaddr finds a request's real client behind proxies, without
// believing anything that the client wrote itself.
package clientaddr

import (
	"net/netip"
	"slices"
)

// Header is where proxies list the addresses that they saw, the latest last.
const Header = "x-forwarded-for"

// Trust says which proxies stand before Envoy. At most one field is set.
type Trust struct {
	// Hops is how many there are.
	Hops int
	// Proxies are their addresses.
	Proxies []netip.Prefix
}

// Lists reports whether an address is one of the trusted Proxies.
func (t Trust) Lists(address netip.Addr) bool {
	return slices.ContainsFunc(t.Proxies, func(proxy netip.Prefix) bool { return proxy.Contains(address) })
}

// Arrival is what Envoy tells of how a request reached it. Any address may be unknown.
type Arrival struct {
	// Resolved is the client as Envoy found it.
	Resolved netip.Addr
	// Outdated says that Envoy found it by other settings than the Trust in force.
	Outdated bool
	// Peer is the other end of Envoy's connection.
	Peer netip.Addr
	// UnixPeer says that the connection is a Unix socket, whose other end has no address.
	UnixPeer bool
	// Envoy is Envoy's own address, which it appends in place of a peer on loopback.
	Envoy netip.Addr
	// ForwardedFor is the value of Header.
	ForwardedFor string
	// Appended says that Envoy is known to have appended its peer to ForwardedFor.
	Appended bool
}

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// Client returns the client's address, or the zero Addr if nothing tells it.
//
// Envoy's own answer stands unless there is none, it is outdated, or Envoy may
// have given up: for an entry with a port, Envoy silently answers with its peer.
func (a Arrival) Client(trust Trust) netip.Addr {
	peer, received, known := a.Received()
	nearest := Plain(a.Resolved)
	if a.Outdated || !nearest.IsValid() {
		nearest = peer
	}
	switch {
	case trust.Hops == 0 && len(trust.Proxies) == 0, !known:
		return nearest
	case a.UnixPeer:
		// Only a program on Envoy's own machine can be the peer, so it is a trusted proxy.
	case !nearest.IsValid():
		return nearest
	case trust.Hops == 0 && !trust.Lists(nearest):
		return nearest
	case trust.Hops > 0 && a.Peer.IsValid() && nearest != peer:
		return nearest
	}
	client := trust.pick(received)
	if client.IsValid() {
		return client
	}
	return nearest
}

// Received returns Envoy's peer, and ForwardedFor as that peer sent it. It is not
// known if there is no telling who wrote the last entry.
func (a Arrival) Received() (peer netip.Addr, forwardedFor string, known bool) {
	peer = Plain(a.Peer)
	if a.UnixPeer || a.ForwardedFor == "" {
		return peer, a.ForwardedFor, a.UnixPeer || peer.IsValid()
	}
	rest, last := CutLast(a.ForwardedFor)
	lastIsEnvoy := last.IsValid() && last == a.Envoy
	switch {
	case peer.IsValid() && (a.Appended || last == peer || peer.IsLoopback() && lastIsEnvoy):
		return peer, rest, true
	case peer.IsValid():
		return peer, a.ForwardedFor, true
	case a.Appended && lastIsEnvoy && a.Outdated:
		return loopback, rest, true
	case a.Appended:
		return last, rest, true
	}
	return peer, a.ForwardedFor, false
}

// pick returns the entry that the outermost trusted proxy wrote, or the zero Addr
// if that is missing or malformed. It never looks further left: the client wrote those.
func (t Trust) pick(forwardedFor string) netip.Addr {
	for hop := 1; forwardedFor != ""; hop++ {
		var entry netip.Addr
		forwardedFor, entry = CutLast(forwardedFor)
		if hop == t.Hops {
			return entry
		}
		if t.Hops == 0 && (forwardedFor == "" || !t.Lists(entry)) {
			return entry
		}
	}
	return netip.Addr{}
}
