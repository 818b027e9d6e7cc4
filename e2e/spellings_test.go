package e2e

import (
	"strings"
	"testing"
)

func TestSpellingsOfAPathCountAndCostlyOnesAreRefused(t *testing.T) {
	t.Parallel()
	const policy = `
anonymous: p
plans: {p: {unlimited: true}}
rules:
  - {name: login, match: {path: /login, method: POST}, limits: 1/h}
  - {name: app, match: {path: /app}, limits: 1/h}
  - {name: export, match: {path: /search, when: "query.exists(name, query[name] == 'all')"}, limits: 1/h}`
	onBothDoors(t, setup{policy: policy}, func(t *testing.T, s *stack) {
		s.expect("POST /login", 200)
		for _, path := range []string{"/login.json", "/login.", "/login%20", "/login%09", "/login.js", "/login/.xml"} {
			s.expect("POST "+path, 429)
		}
		s.expect("/app.js", 200, 200)
		s.expect("/app", 200)
		s.expect("/app.json", 429)

		contains(t, s.expect(`/%252f%2f%5c\;x/./A/..//`+strings.Repeat("/", 58_000), 414).body, "too long")
		s.expect(strings.Repeat("/a", 20_000), 200)

		many := "?" + strings.Repeat("a=1&", 10_000)
		contains(t, s.expect("/search"+many, 414).body, "more than 1000 parameters")
		s.expect("/other"+many, 200)
	})
}
