package clientaddr

import (
	"net/netip"
	"testing"
)

var (
	oneHop   = Trust{Hops: 1}
	twoHops  = Trust{Hops: 2}
	proxies  = Trust{Proxies: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}}
	sidecar  = Trust{Proxies: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}}
	balancer = Parse("10.0.0.1")
	envoy    = Parse("172.16.0.9")
	client   = Parse("1.1.1.1")
)

func TestClient(t *testing.T) {
	for name, c := range map[string]struct {
		trust   Trust
		arrival Arrival
		want    string
	}{
		"no trust":        {Trust{}, Arrival{Peer: balancer, ForwardedFor: "6.6.6.6"}, "10.0.0.1"},
		"Envoy's answer":  {oneHop, Arrival{Resolved: client, Peer: balancer, ForwardedFor: "1.1.1.1, 2.2.2.2"}, "1.1.1.1"},
		"a peer appended": {oneHop, Arrival{Peer: balancer, ForwardedFor: "6.6.6.6, 1.1.1.1, 10.0.0.1"}, "1.1.1.1"},
		"a peer left out": {oneHop, Arrival{Peer: balancer, ForwardedFor: "6.6.6.6, 1.1.1.1"}, "1.1.1.1"},
		"two hops":        {twoHops, Arrival{Peer: balancer, ForwardedFor: "6.6.6.6, [2001:db8::1]:80, 10.0.0.2"}, "2001:db8::1"},
		"too few entries": {twoHops, Arrival{Peer: balancer, ForwardedFor: "6.6.6.6"}, "10.0.0.1"},
		"an empty entry":  {oneHop, Arrival{Peer: balancer, ForwardedFor: "6.6.6.6,"}, "10.0.0.1"},
		"an unknown peer": {oneHop, Arrival{Resolved: client, ForwardedFor: "6.6.6.6:1, 1.1.1.1"}, "1.1.1.1"},
		"an entry with a port": {
			oneHop, Arrival{Resolved: balancer, ForwardedFor: "1.1.1.1:1, 10.0.0.1", Appended: true}, "1.1.1.1",
		},
		"past the proxies": {
			proxies, Arrival{Peer: balancer, ForwardedFor: "6.6.6.6, 1.1.1.1, ::ffff:10.0.0.3, 10.0.0.2:9"}, "1.1.1.1",
		},
		"only proxies":      {proxies, Arrival{Peer: balancer, ForwardedFor: "10.0.0.3, 10.0.0.2"}, "10.0.0.3"},
		"an untrusted peer": {proxies, Arrival{Peer: client, ForwardedFor: "6.6.6.6"}, "1.1.1.1"},
		"a hop on loopback": {
			oneHop, Arrival{Peer: loopback, Envoy: envoy, ForwardedFor: "6.6.6.6, 1.1.1.1, 172.16.0.9"}, "1.1.1.1",
		},
		"a proxy on loopback": {
			sidecar, Arrival{Peer: loopback, Envoy: envoy, ForwardedFor: "6.6.6.6, 1.1.1.1, 172.16.0.9"}, "1.1.1.1",
		},
		"a proxy on loopback, and nothing appended": {
			oneHop, Arrival{Peer: loopback, Envoy: envoy, ForwardedFor: "6.6.6.6, 1.1.1.1"}, "1.1.1.1",
		},
		"a proxy on loopback that Envoy does not trust yet": {
			sidecar, Arrival{Resolved: loopback, Outdated: true, Appended: true, Envoy: envoy, ForwardedFor: "1.1.1.1, 172.16.0.9"}, "1.1.1.1",
		},
		"trust that was withdrawn": {
			Trust{}, Arrival{Resolved: Parse("6.6.6.6"), Outdated: true, Appended: true, ForwardedFor: "6.6.6.6, 1.1.1.1"}, "1.1.1.1",
		},
		"a hop on a Unix socket": {
			oneHop, Arrival{Resolved: client, UnixPeer: true, Appended: true, ForwardedFor: "6.6.6.6:1, 1.1.1.1"}, "1.1.1.1",
		},
		"proxies before a Unix socket": {proxies, Arrival{UnixPeer: true, ForwardedFor: "6.6.6.6, 1.1.1.1, 10.0.0.2"}, "1.1.1.1"},
		"a Unix socket with no trust":  {Trust{}, Arrival{UnixPeer: true, ForwardedFor: "6.6.6.6"}, "invalid IP"},
	} {
		got := c.arrival.Client(c.trust).String()
		if got != c.want {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
	}
}

func FuzzForgedEntriesAreIgnored(f *testing.F) {
	for _, forged := range []string{"", "6.6.6.6", "10.0.0.1", ",,", "[::1", "\xff"} {
		f.Add(forged)
	}
	f.Fuzz(func(t *testing.T, forged string) {
		for _, trust := range []Trust{oneHop, proxies} {
			for _, honest := range []string{"1.1.1.1", "1.1.1.1:80, 10.0.0.1"} {
				arrival := Arrival{Peer: balancer, ForwardedFor: forged + "," + honest}
				if got := arrival.Client(trust); got != client {
					t.Errorf("%q gives %s", arrival.ForwardedFor, got)
				}
			}
		}
	})
}
