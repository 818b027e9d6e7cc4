package gate

import (
	"net/netip"
	"testing"

	"github.com/plangate/plangate/plans"
)

var (
	oneHop  = plans.Identity{TrustedHops: 1}
	twoHops = plans.Identity{TrustedHops: 2}
	proxies = plans.Identity{TrustedProxies: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}}
)

func TestClientAddress(t *testing.T) {
	for name, c := range map[string]struct {
		id                                 plans.Identity
		answer, peer, list, declared, want string
	}{
		"no trust":                      {peer: "10.0.0.1", list: "6.6.6.6", want: "10.0.0.1"},
		"Envoy's answer":                {id: oneHop, answer: "1.1.1.1", peer: "10.0.0.1", list: "1.1.1.1, 2.2.2.2", want: "1.1.1.1"},
		"a mesh that appends":           {id: oneHop, peer: "10.0.0.1", list: "6.6.6.6, 1.1.1.1, 10.0.0.1", want: "1.1.1.1"},
		"a mesh that does not":          {id: oneHop, peer: "10.0.0.1", list: "6.6.6.6, 1.1.1.1", want: "1.1.1.1"},
		"two hops":                      {id: twoHops, peer: "10.0.0.1", list: "6.6.6.6, [2001:db8::1]:80, 10.0.0.2", want: "2001:db8::1"},
		"too few entries":               {id: twoHops, peer: "10.0.0.1", list: "6.6.6.6", want: "10.0.0.1"},
		"an empty entry":                {id: oneHop, peer: "10.0.0.1", list: "6.6.6.6,", want: "10.0.0.1"},
		"an unknown peer":               {id: oneHop, answer: "1.1.1.1", list: "6.6.6.6:1, 1.1.1.1", want: "1.1.1.1"},
		"an unknown peer that is added": {id: oneHop, answer: "10.0.0.1", list: "1.1.1.1:1, 10.0.0.1", declared: "appends_peer", want: "1.1.1.1"},
		"past the proxies":              {id: proxies, peer: "10.0.0.1", list: "6.6.6.6, 1.1.1.1, ::ffff:10.0.0.3, 10.0.0.2:9", want: "1.1.1.1"},
		"only proxies":                  {id: proxies, peer: "10.0.0.1", list: "10.0.0.3, 10.0.0.2", want: "10.0.0.3"},
		"an untrusted peer":             {id: proxies, peer: "1.1.1.1", list: "6.6.6.6", want: "1.1.1.1"},
	} {
		r := Request{Address: ParseAddress(c.answer), Peer: ParseAddress(c.peer), Headers: []Header{{ForwardedFor, c.list}}, Declared: c.declared}
		if got := clientAddress(&r, &c.id).String(); got != c.want {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
	}
}

func FuzzForgedForwardedFor(f *testing.F) {
	for _, forged := range []string{"", "6.6.6.6", "10.0.0.1", ",,", "[::1", "\xff"} {
		f.Add(forged)
	}
	f.Fuzz(func(t *testing.T, forged string) {
		ParseAddress(forged)
		for _, id := range []plans.Identity{oneHop, proxies} {
			for _, seen := range []string{"1.1.1.1", "1.1.1.1:80, 10.0.0.1"} {
				r := Request{Peer: ParseAddress("10.0.0.1"), Headers: []Header{{ForwardedFor, forged}, {ForwardedFor, seen}}}
				equal(t, clientAddress(&r, &id).String(), "1.1.1.1")
			}
		}
	})
}

func TestPresentedKey(t *testing.T) {
	id := plans.Identity{KeyHeaders: []string{"authorization", "x-api-key"}, KeyQuery: "key"}
	for want, r := range map[string]*Request{
		"a=b":       request("GET /", "Authorization:Bearer  a=b"),
		"user":      request("GET /", "Authorization:BASIC dXNlcjpwdw=="),
		"token":     request("GET /", "Authorization:Token token"),
		"bare":      request("GET /", "Authorization:bare"),
		"beside":    request("GET /", `Authorization:Digest username="a", realm="b"`, "x-api-key:beside"),
		"a+b/c":     request("GET /?x=%&key=a+b%2Fc", "x-api-key:"),
		"":          request("GET /?Key=1", "Authorization:Bearer"),
		"ambiguous": request("GET /?key=a&key=b&key=b"),
	} {
		if got, ambiguous := presentedKey(r, &id, false); ambiguous != (want == "ambiguous") || !ambiguous && got != want {
			t.Errorf("%q, %v; want %q", got, ambiguous, want)
		}
	}
}
