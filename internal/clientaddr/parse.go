package clientaddr

import (
	"net/netip"
	"strings"
)

// Parse reads an address as proxies write them: bare, with a port, in brackets
// or IPv4-mapped. Anything else gives the zero Addr.
func Parse(text string) netip.Addr {
	text = strings.TrimSpace(text)
	if text == "" {
		return netip.Addr{}
	}
	bare := strings.TrimSuffix(strings.TrimPrefix(text, "["), "]")
	address, err := netip.ParseAddr(bare)
	if err == nil {
		return Plain(address)
	}
	withPort, _ := netip.ParseAddrPort(text) // After an error it holds the zero Addr.
	return Plain(withPort.Addr())
}

// Plain drops an address's zone, and turns an IPv4-mapped one into IPv4.
func Plain(address netip.Addr) netip.Addr { return address.Unmap().WithZone("") }

// CutLast splits a value of Header before its last entry.
func CutLast(forwardedFor string) (rest string, last netip.Addr) {
	comma := strings.LastIndexByte(forwardedFor, ',')
	return forwardedFor[:max(comma, 0)], Parse(forwardedFor[comma+1:])
}

// Network is the text under which a client is counted: an IPv4 address itself,
// or the first ipv6Bits of an IPv6 address, such as "2001:db8::/64".
func Network(address netip.Addr, ipv6Bits int) string {
	if !address.Is6() {
		return address.String()
	}
	return netip.PrefixFrom(address, ipv6Bits).Masked().String()
}
