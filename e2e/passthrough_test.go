package e2e

import (
	"io"
	"net"
	"strings"
	"testing"
)

// These tests hold that the API gets what the client sent, and nothing forged.

const passthroughPolicy = `
anonymous: free
identity: {key_query: key, strip_key: true}
plans:
  free: {limits: 1000/h}
  pro: {limits: 1000/h}
keys: {static: {key: s3cret, plan: pro, account: acme}}
rules:
  - {name: mode, match: {header: {x-mode: bulk}}, limits: 1/h}
  - {name: tenant, match: {header: {x_tenant: a}, method: DELETE}, limits: 1/h}
`

func TestTheAPIGetsWhatTheClientSent(t *testing.T) {
	t.Parallel()
	onEveryDoor(t, setup{policy: passthroughPolicy}, func(t *testing.T, s *stack) {
		t.Run("query", func(t *testing.T) { expectOnlyTheKeyRemoved(t, newClient(t, s.address)) })
		t.Run("look-alikes", func(t *testing.T) { expectLookAlikesDropped(t, newClient(t, s.address)) })
		t.Run("other punctuation", func(t *testing.T) {
			seen := newClient(t, s.address).with("x_tenant", "kept", "x-tenant", "forged", "x_request_note", "kept",
				"x-api-key_2", "kept", "x_http_method_override", "forged").expect("/", 200)
			lacks(t, seen.body, "forged")
			equal(t, "headers kept", strings.Count(seen.body, "kept"), 3)
		})
		t.Run("offers to upgrade", func(t *testing.T) {
			for _, protocol := range []string{"TLS/1.2", "h2c", "WebTransport", "TLS/1.3, HTTP/1.1"} {
				newClient(t, s.address).with("connection", "Upgrade", "upgrade", protocol).expect("/", 200)
			}
		})
		t.Run("HTTP/1.0", func(t *testing.T) {
			for _, headers := range []string{"", "Host: api.example\r\n"} {
				response := sendRaw(t, s.address, "GET /old?key=s3cret HTTP/1.0\r\n"+headers+"\r\n")
				contains(t, response, " 200 OK", "x-ratelimit-remaining", `"acme"`)
			}
		})
	})
}

// expectOnlyTheKeyRemoved needs a policy that strips the query parameter key, and knows the key s3cret.
func expectOnlyTheKeyRemoved(t *testing.T, c client) {
	t.Helper()
	for sent, want := range map[string]string{
		"/s?q=two%20words&key=s3cret":            "/s?q=two%20words",
		"/s?q=x%26export%3D1&key=s3cret":         "/s?q=x%26export%3D1",
		"/s?key=s3cret&z=1&a=+&a&b=%zz&c=%C3%A9": "/s?z=1&a=+&a&b=%zz&c=%C3%A9",
		"/s?b=1&&key=s3cret&a=key=1&key=s3cret":  "/s?b=1&&a=key=1",
		"/a//%2f?keys=1&key=s3cret&monkey=2":     "/a//%2f?keys=1&monkey=2",
		"/s?key=s3cret":                          "/s",
	} {
		seen := c.expect(sent, 200).seen()
		equal(t, "the target of "+sent, seen.Target, want)
		equal(t, "the account of "+sent, seen.Headers["x-plangate-account"], "acme")
	}
	const keyless = "/s?z=%20&monkey=1&a"
	equal(t, "a target without a key", c.expect(keyless, 200).seen().Target, keyless)
}

// expectLookAlikesDropped needs a policy that reads x-api-key and x-mode.
func expectLookAlikesDropped(t *testing.T, c client) {
	t.Helper()
	for _, name := range []string{
		"x_plangate_account", "X_Plangate-Plan", "x.plangate.key.id", "x-plangate_anything",
		"x_api_key", "x-api_key", "x_api-key", "x.api~key", "x_mode", "x*mode", "x_forwarded_for",
	} {
		lacks(t, c.with(name, "forged").expect("/", 200).body, "forged")
	}
}

// sendRaw sends raw text, and returns all that comes back before the server closes.
func sendRaw(t *testing.T, address, request string) string {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	noError(t, err)
	defer conn.Close()
	_, err = io.WriteString(conn, request)
	noError(t, err)
	response, err := io.ReadAll(conn)
	noError(t, err)
	return string(response)
}
