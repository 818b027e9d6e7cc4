package e2e

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
)

var (
	issuerKey = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	base64URL = base64.RawURLEncoding.EncodeToString
	jwks      = `{"keys": [{"kty": "OKP", "crv": "Ed25519", "alg": "EdDSA", "x": "` + base64URL(issuerKey[ed25519.SeedSize:]) + `"}]}`
)

func (c client) signedIn(key ed25519.PrivateKey, lifetime time.Duration, claims string) client {
	payload := base64URL(fmt.Appendf(nil, `{"iss":"https://id.example","aud":"api","exp":%d,%s}`, time.Now().Add(lifetime).Unix(), claims))
	if key == nil {
		return c.with("authorization", "Bearer "+base64URL([]byte(`{"alg":"none"}`))+"."+payload+".")
	}
	signed := base64URL([]byte(`{"alg":"EdDSA"}`)) + "." + payload
	return c.with("authorization", "Bearer "+signed+"."+base64URL(ed25519.Sign(key, []byte(signed))))
}

const acmeClaims = `"org":"acme","tier":"pro","sub":"ann"`

func jwtPolicy(jwks string) string {
	return tiers + `identity: {key_headers: authorization}
keys:
  static: {key: k, plan: basic}
  jwt: {issuer: "https://id.example", audiences: api, jwks: "` + jwks + `", account: org, plan: tier}
rules: {name: each, match: {path: /each}, by: "claim:sub", limits: 1/h}`
}

func TestSignedInUsers(t *testing.T) {
	onRedis(t, setup{policy: jwtPolicy(testenv.WriteFile(t, "jwks.json", jwks)), serve: withAdminAPI}, func(t *testing.T, s *stack) {
		seen := s.signedIn(issuerKey, time.Hour, acmeClaims).expect("/", 200).seen()
		equal(t, "account and plan", seen.Headers["x-plangate-account"]+" "+seen.Headers["x-plangate-plan"], "acme pro")
		contains(t, s.operate("usage --account acme"), "on plan pro", "8999")
		s.signedIn(issuerKey, time.Hour, acmeClaims).expect("/each", 200, 429)
		s.signedIn(issuerKey, time.Hour, `"org":"acme","tier":"pro","sub":"bo"`).expect("/each", 200)

		_, forger, _ := ed25519.GenerateKey(nil)
		for _, c := range []client{s.signedIn(forger, time.Hour, acmeClaims), s.signedIn(issuerKey, -time.Hour, acmeClaims), s.signedIn(nil, time.Hour, acmeClaims)} {
			seen := c.expect("/", 200).seen()
			equal(t, "account and plan", seen.Headers["x-plangate-account"]+" "+seen.Headers["x-plangate-plan"], " free")
		}
		contains(t, s.signedIn(issuerKey, time.Hour, `"org":"acme"`).expect("/", 401).body, "tier")
		s.signedIn(issuerKey, time.Hour, `"org":"acme","tier":"gold"`).expect("/", 503)
		equal(t, "an API key's plan", s.with("authorization", "Bearer k").expect("/", 200).seen().Headers["x-plangate-plan"], "basic")
	})
}

func TestSigningKeysFromAServer(t *testing.T) {
	t.Parallel()
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, jwks) }))
	t.Cleanup(server.Close)
	onEveryDoor(t, setup{policy: jwtPolicy(server.URL)}, func(t *testing.T, s *stack) {
		// Envoy does not trust this server, and its users must not be taken for anonymous.
		s.signedIn(issuerKey, time.Hour, acmeClaims).expect("/", 503)
		authority := testenv.WriteFile(t, "ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
		s.editEnvoy = strings.NewReplacer("/etc/ssl/certs/ca-certificates.crt", authority).Replace
		trusting, _ := s.startEnvoy(s.door)
		equal(t, "plan", trusting.signedIn(issuerKey, time.Hour, acmeClaims).expect("/", 200).seen().Headers["x-plangate-plan"], "pro")
	})
}
