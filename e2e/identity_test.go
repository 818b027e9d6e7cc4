package e2e

import (
	"encoding/base64"
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestAnAnonymousPlanAloneLimitsByAddress(t *testing.T) {
	everywhere(t, setup{policy: anonymous("{limits: 2/h}")}, func(_ *testing.T, s *stack) {
		for _, ip := range []string{"127.0.0.1", "127.0.0.2"} {
			s.from(ip).forwardedFor("192.0.2.1").expect("/", 200)
			s.from(ip).forwardedFor("192.0.2.2:80").expect("/", 200)
			s.from(ip).forwardedFor("192.0.2.3").with("x-plangate-address", "192.0.2.3", "x-envoy-external-address", "192.0.2.3").expect("/", 429)
		}
	})
}

func TestClientsBehindABalancer(t *testing.T) {
	for name, identity := range map[string]string{"hops": "{trusted_hops: 1}", "proxies": "{trusted_proxies: 127.0.0.0/30}"} {
		t.Run(name, func(t *testing.T) {
			everywhere(t, setup{policy: anonymous("{limits: 1/h}") + "identity: " + identity}, func(_ *testing.T, s *stack) {
				// For the peer 127.0.0.1, Envoy appends another address than the peer's.
				for n, balancer := range []client{s.from("127.0.0.1"), s.from("127.0.0.2")} {
					for i := range 50 {
						balancer.forwardedFor(fmt.Sprintf("198.18.%d.%d", n, i)).expect("/", 200, 429)
					}
					for _, spellings := range [][]string{
						{"203.0.113.N", "1.1.1.1, 203.0.113.N", "junk,2.2.2.2:80,203.0.113.N", "127.0.0.2, 203.0.113.N"},
						{"192.0.2.N:1111", "192.0.2.N:2222", "::ffff:192.0.2.N", "192.0.2.N", "9.9.9.9, 192.0.2.N:3"},
						{"2001:db8:N::1", "2001:db8:N::ffff:2", "[2001:db8:N::3]:443", "2001:DB8:N:0:1::"},
					} {
						for i, spelling := range spellings {
							balancer.forwardedFor(strings.ReplaceAll(spelling, "N", fmt.Sprint(n+1))).expect("/", []int{200, 429}[min(i, 1)])
						}
					}
					// An entry that is no address leaves the balancer's own bucket.
					balancer.forwardedFor("3.3.3.3, unknown").expect("/", 200)
					balancer.forwardedFor("4.4.4.4, unknown").expect("/", 429)
					balancer.expect("/", 429)
				}
				if name == "proxies" {
					s.from("127.0.0.9").forwardedFor("5.5.5.5").expect("/", 200)
					s.from("127.0.0.9").forwardedFor("6.6.6.6:1").expect("/", 429)
				}
			})
		})
	}
}

func TestThePolicysTrustHoldsBehindAnOlderEnvoyConfig(t *testing.T) {
	t.Parallel()
	base := anonymous("{limits: 1/h}")
	for name, c := range map[string]struct{ envoy, policy, sameClient string }{
		"no more hops":  {"{trusted_hops: 1}", "{}", "1.1.1.N"},
		"fewer hops":    {"{trusted_hops: 2}", "{trusted_hops: 1}", "1.1.1.N, 2.2.2.2"},
		"fewer proxies": {"{trusted_proxies: [127.0.0.2, 10.0.0.0/8]}", "{trusted_proxies: 127.0.0.2}", "1.1.1.N, 10.0.0.1"},
	} {
		t.Run(name, func(t *testing.T) {
			onEveryDoor(t, setup{policy: base + "identity: " + c.envoy}, func(t *testing.T, s *stack) {
				s.replicas[0].Kill()
				noError(t, os.WriteFile(s.policyFile, []byte(base+"identity: "+c.policy), 0o600))
				s.replicas[0].Restart(t)
				balancer := s.from("127.0.0.2")
				balancer.forwardedFor(strings.ReplaceAll(c.sameClient, "N", "1")).until("/", hasStatus(200))
				balancer.forwardedFor(strings.ReplaceAll(c.sameClient, "N", "2")).expect("/", 429)
				s.from("127.0.0.3").expect("/", 200)
			})
		})
	}
}

func TestStrayBytesAreLimitedEvenIfEnvoyFailsOpen(t *testing.T) {
	failOpen := strings.NewReplacer("failure_mode_deny: true", "failure_mode_deny: false", "encode_raw_headers: true", "failure_mode_allow: true")
	t.Parallel()
	onBothDoors(t, setup{policy: anonymous("{limits: 3/h}") + "identity: {trusted_hops: 1}", editEnvoy: failOpen.Replace}, func(_ *testing.T, s *stack) {
		s.key("a\xff").expect("/", 200)
		s.overHTTP2().expect("/?q=\xff", 200)
		s.forwardedFor("\xff").expect("/", 200, 429)
		s.key("a\xff").expect("/", 429)
		s.overHTTP2().expect("/?q=\xff", 429)
		for _, replica := range s.replicas {
			replica.Kill()
		}
		s.expect("/", 200)
	})
}

func TestEveryPlaceForAKeyAndStrippingIt(t *testing.T) {
	t.Parallel()
	policy := strings.Replace(keyed("{limits: 4/h}"), "key: k", "key: s3cret", 1) +
		"anonymous: pro\nidentity: {key_headers: [Authorization, X-Token], key_query: api_key, strip_key: true, unknown_key: reject}"
	onEveryDoor(t, setup{policy: policy}, func(t *testing.T, s *stack) {
		basic := "Basic " + base64.StdEncoding.EncodeToString([]byte("s3cret:"))
		for _, r := range []reply{
			s.with("authorization", "bearer s3cret").expect("/", 200), s.with("authorization", basic).expect("/", 200),
			s.with("x-token", "s3cret").expect("/", 200), s.expect("/x?a=1&api_key=s3cret", 200),
		} {
			equal(t, "account", r.seen().Headers["x-plangate-account"], "acme")
			lacks(t, r.body, "s3cret", "authorization")
		}
		s.with("x-token", "s3cret").expect("/", 429)
		s.with("x-token", "s3cret").expect("/?api_key=other", 400)
		contains(t, s.with("x-token", "wrong").expect("/", 401).header.Get("www-authenticate"), "Bearer")
		equal(t, "target", s.expect("/a//b/../%2f?z=1&a=%20&a", 200).seen().Target, "/a//b/../%2f?z=1&a=%20&a")
	})
}
