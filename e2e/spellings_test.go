package e2e

import (
	"encoding/base64"
	"strings"
	"testing"
)

func TestNoSpellingOfARequestSkipsARule(t *testing.T) {
	policy := withRules(`
  - {name: login, match: {path: /login, method: POST}, limits: 0/h}
  - {name: app, match: {path: /app}, limits: 0/h}
  - {name: delete, match: {path: /items, method: DELETE}, limits: 0/h}
  - {name: host, match: {host: a.example}, limits: 0/h}
`)
	onRedis(t, setup{policy: policy}, func(_ *testing.T, s *stack) {
		for _, path := range []string{"/login.json", "/login.", "/login%20"} {
			s.expect("POST "+path, 429)
		}
		s.expect("/app.js", 200)

		s.expect("POST /items", 200)
		s.expect("POST /items?_method=delete", 429)
		for _, header := range []string{"x-http-method-override", "x-http-method", "x-method-override"} {
			s.with(header, "DELETE").expect("POST /items", 429)
		}

		s.with("host", "a.example..").expect("/", 429)
		s.with("x-forwarded-host", "a.example").expect("/", 429)

		s.expect(`/%252f%2f%5c\;x/./A/..//`+strings.Repeat("/", 58_000), 414)
	})
}

func TestAKeyCountsInEachFormOfAuthorization(t *testing.T) {
	policy := keyed("{limits: 100/h}") + "identity: {key_headers: authorization}"
	basic := func(text string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(text)) }
	onRedis(t, setup{policy: policy}, func(t *testing.T, s *stack) {
		for i, value := range []string{"Bearer k", "bearer\tk", "Bearer   k", basic("k:"), basic(":k"), basic("api:k")} {
			equal(t, "what remains after "+value, s.with("authorization", value).expect("/", 200).remaining(), 99-i)
		}
	})
}

func TestARuleWithLimitsDoesNotFormatThePlansRefusal(t *testing.T) {
	policy := anonymous("{limits: 1/h}") + "rules: {name: quota, limits: 1000/month, refusal: {status: 402}}"
	onRedis(t, setup{policy: policy}, func(_ *testing.T, s *stack) {
		s.expect("/", 200, 429)
	})
}
