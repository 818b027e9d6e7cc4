package gate

import (
	"encoding/base64"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/plans/parsed"
)

func basic(userAndPassword string) string {
	return "Authorization:Basic " + base64.StdEncoding.EncodeToString([]byte(userAndPassword))
}

func TestWhereAKeyIsFound(t *testing.T) {
	policy := &plans.Policy{Identity: parsed.Identity{KeyHeaders: []string{"authorization", "x-api-key"}, KeyQuery: "key"}}
	for want, r := range map[string]*Request{
		"a=b":    request("GET /", "Authorization:Bearer  a=b"),
		"tabbed": request("GET /", "Authorization:Bearer\ttabbed"),
		"user":   request("GET /", "Authorization:BASIC dXNlcjpwdw=="),
		"token":  request("GET /", "Authorization:Token token"),
		"bare":   request("GET /", "Authorization:bare"),
		"beside": request("GET /", `Authorization:Digest username="a", realm="b"`, "x-api-key:beside"),
		"a+b/c":  request("GET /?x=%&key=a+b%2Fc", "x-api-key:"),
		"":       request("GET /?Key=1", "Authorization:Bearer"),
	} {
		got := readCredentials(r, policy)
		if got.conflicting || got.key != want {
			t.Errorf("%+v; want %q", got, want)
		}
	}
	equal(t, readCredentials(request("GET /?key=a&key=b&key=b"), policy).conflicting, true)
}

func TestEitherHalfOfBasicAuthorizationMayBeTheKey(t *testing.T) {
	r := newRig(t, open+`
identity: {key_headers: [authorization, x-api-key]}
keys: {static: [{key: k1, plan: p, account: a}, {key: k2, plan: p, account: b}, {key: old, plan: p, expires: 2001-01-01}]}`)
	for _, offered := range []string{"k1:", "k1:x", ":k1", "api:k1", "k1:k1"} {
		equal(t, r.expect(request("GET /", basic(offered)), 200).Account, "a")
		equal(t, r.expect(request("GET /", basic(offered), "x-api-key:k1"), 200).Account, "a")
		equal(t, r.expect(request("GET /", "x-api-key:k1", basic(offered)), 200).Account, "a")
		r.expect(request("GET /", basic(offered), "x-api-key:k2"), 400)
	}
	equal(t, r.expect(request("GET /", basic("ann:secret")), 200).Account, "")
	r.expect(request("GET /", basic("k1:k2")), 400)
	r.expect(request("GET /", basic("k1:old")), 400)
	r.expect(request("GET /", basic("api:old")), 401)
}

func TestAKeyInUseEndsWhenItExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		expires := time.Now().Add(time.Hour).UTC().Format(time.RFC3339)
		r := newRig(t, open+"\nkeys: {static: [{key: k, plan: p, expires: "+expires+"}]}")
		time.Sleep(time.Hour - time.Millisecond)
		r.expect(request("GET /", "x-api-key:k"), 200, 200)
		time.Sleep(time.Millisecond)
		r.expect(request("GET /", "x-api-key:k"), 401, 401)
	})
}

func TestTheAPIGetsNoLookalikeHeaderAndTheRestOfTheQuery(t *testing.T) {
	r := newRig(t, open+`
identity: {key_query: key, strip_key: true}
rules: {name: r, match: {header: {x-mode: bulk}}, limits: 1/h}`)
	sent := request("GET /s?q=x%26export%3D1&key=k&b=two%20words&keys",
		"x_plangate_account:a", "x-plangate-plan:a", "x-plangate-key-id:a", "x.api_key:a", "x_mode:a", "x-mode:a", "x_other:a")
	rewrite := r.Rewrite(sent, Caller{Plan: "p"})
	equal(t, strings.Join(rewrite.RemoveHeaders, " "), "x_plangate_account x-plangate-key-id x.api_key x_mode")
	equal(t, rewrite.Target, "/s?q=x%26export%3D1&b=two%20words&keys")
	equal(t, r.Rewrite(request("GET /s?key=k&key"), Caller{}).Target, "/s")
	equal(t, r.Rewrite(request("GET /s?monkey=k"), Caller{}).Target, "")
}
