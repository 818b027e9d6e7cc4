package observe

import (
	"fmt"
	"strings"
	"testing"
)

func TestDetector(t *testing.T) {
	const hops1, hops2, listed = "identity: {trusted_hops: 1}", "identity: {trusted_hops: 2}", "identity: {trusted_proxies: 10.0.0.0/24}"
	// In a header, N counts from 1 to 20. No setting means no finding.
	for name, c := range map[string]struct{ policy, peer, header, address, setting string }{
		"a balancer":                      {"", "10.0.0.5", "x-forwarded-for:192.0.2.N", "10.0.0.5", `{trusted_proxies: ["10.0.0.5"]}`},
		"a balancer that Envoy appended":  {"", "10.0.0.5", "x-forwarded-for:192.0.2.N,10.0.0.5", "10.0.0.5", `{trusted_proxies: ["10.0.0.5"]}`},
		"a balancer that writes ports":    {"", "100.64.0.5", "x-forwarded-for:192.0.2.N:80", "100.64.0.5", `{trusted_proxies: ["100.64.0.5"]}`},
		"a balancer on IPv6":              {"", "fd00::5", "x-forwarded-for:2001:db8:N::1", "fd00::5", `{trusted_proxies: ["fd00::5"]}`},
		"an office behind a sidecar":      {"", "127.0.0.1", "x-forwarded-for:10.1.0.N", "127.0.0.1", `{trusted_proxies: ["127.0.0.1"]}`},
		"two proxies":                     {"", "10.0.0.5", "x-forwarded-for:192.0.2.N, 10.9.0.1", "10.0.0.5", `{trusted_proxies: ["10.0.0.5", "10.9.0.1"]}`},
		"a hop too few":                   {hops1, "10.0.0.5", "x-forwarded-for:192.0.2.N, 10.9.0.1", "10.9.0.1", "{trusted_hops: 2}"},
		"a hop too many":                  {hops2, "10.0.0.5", "x-forwarded-for:192.0.2.N", "10.0.0.5", "{trusted_hops: 1}"},
		"a proxy left off the list":       {listed, "10.0.0.5", "x-forwarded-for:192.0.2.N, 10.9.0.1", "10.9.0.1", `{trusted_proxies: ["10.0.0.0/24", "10.9.0.1"]}`},
		"many user agents":                {"", "192.168.1.1", "user-agent:browser N", "192.168.1.1", `{trusted_proxies: ["192.168.1.1"]}`},
		"one busy client":                 {policy: "", peer: "10.0.0.5", header: "user-agent:curl"},
		"one client that varies the left": {policy: "", peer: "10.0.0.5", header: "x-forwarded-for:192.0.2.N, 203.0.113.1"},
		"a trusted balancer":              {policy: hops1, peer: "10.0.0.5", header: "x-forwarded-for:10.1.0.N"},
		"forged addresses from outside":   {policy: "", peer: "203.0.113.1", header: "x-forwarded-for:192.0.2.N"},
		"forged agents from outside":      {policy: "", peer: "203.0.113.1", header: "user-agent:browser N"},
		"forged through a balancer":       {policy: hops1, peer: "10.0.0.5", header: "x-forwarded-for:192.0.2.N, 10.9.0.1, 203.0.113.1"},
		"a forged private hop":            {policy: hops1, peer: "203.0.113.1", header: "x-forwarded-for:192.0.2.N, 10.9.0.1"},
		"a forged loopback hop":           {policy: hops2, peer: "10.0.0.5", header: "x-forwarded-for:192.0.2.N, 127.0.0.1, 203.0.113.1"},
		"an address with no bucket":       {policy: "never_limit: 10.0.0.5", peer: "10.0.0.5", header: "x-forwarded-for:192.0.2.N"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, c.policy)
			traffic := func() {
				for n := 1; n <= 20; n++ {
					r.send(10, c.peer, strings.ReplaceAll(c.header, "N", fmt.Sprint(n)))
				}
				r.tick(1)
			}
			traffic()
			traffic()
			lines := r.logs.FilterMessageSnippet("share").All()
			if c.setting == "" {
				same(t, "warnings", len(lines), 0)
				return
			}
			if len(lines) != 1 {
				t.Fatalf("%d warnings, want 1", len(lines))
			}
			advice := fmt.Sprint(lines[0].ContextMap()["setting"])
			same(t, "address", fmt.Sprint(lines[0].ContextMap()["address"]), c.address)
			same(t, "setting", advice, "identity: "+c.setting)

			// The advice loads, ends the finding, and gives each forwarded client its bucket.
			r.gate.SetPolicy(parse(t, advice))
			r.tick(1)
			same(t, "findings after the fix", len(r.detector.current()), 0)
			traffic()
			if strings.HasPrefix(c.header, "x-forwarded-for") {
				seconds := r.Activity(r.now).Seconds
				same(t, "admitted after the fix", seconds[len(seconds)-1].Admitted, 20)
				same(t, "findings on later traffic", len(r.detector.current()), 0)
			}
		})
	}
}

func TestDetectorIgnoresKeysAndSlowVariety(t *testing.T) {
	r := newRig(t, "")
	for n := range 40 {
		r.send(1, "10.0.0.5", "x-api-key:k", fmt.Sprint("x-forwarded-for:192.0.2.", n))
		r.send(1, "10.0.0.6", fmt.Sprint("user-agent:version ", n))
		r.tick(10)
		same(t, "findings", len(r.detector.current()), 0)
	}
}

func TestDetectorSeesThroughAFloodAndThenForgets(t *testing.T) {
	r := newRig(t, "")
	for i := range 20_000 {
		r.send(1, fmt.Sprintf("10.1.%d.%d", i>>8, i&255), "user-agent:curl")
		r.send(1, "10.0.0.5", "x-forwarded-for:"+address(i))
		if i%4000 == 3999 {
			r.tick(1)
		}
	}
	same(t, "suspects within bounds", len(r.detector.suspects) <= maxSuspects, true)
	same(t, "findings", len(r.detector.current()), 1)
	r.tick(301)
	same(t, "findings after five quiet minutes", len(r.detector.current()), 0)
}
