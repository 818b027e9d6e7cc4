package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

// statusesPolicy can answer with each status that needs no request body.
const statusesPolicy = `
plans:
  pro: {limits: 1000/h}
keys: {static: {key: k, plan: pro, account: acme}}
block: [127.0.0.66]
usage_path: /usage
cors: {origins: "https://app.example"}
rules:
  - {name: plain, match: {path: /plain}, limits: 1/h}
  - {name: teapot, match: {path: /teapot}, limits: 1/h, refusal: {status: 418}}
  - {name: unnamed, match: {path: /unnamed}, limits: 1/h, refusal: {status: 599, body: Go away.}}
  - {name: prepaid, match: {path: /prepaid}, limits: {rate: 0/month, beyond: credit}}
`

// answersOf returns plangate's own answer for each status. It uses up the policy's limits.
func answersOf(c client) map[int]reply {
	c = c.with("origin", "https://app.example")
	paying := c.key("k")
	manyReadings := `/%252f%2f%5c\;x/./A/..//` + strings.Repeat("/", 58_000)
	return map[int]reply{
		200: paying.expect("/usage", 200),
		204: c.with("access-control-request-method", "PUT").expect("OPTIONS /", 204),
		400: paying.key("another").expect("/", 400),
		401: c.expect("/", 401),
		402: paying.expect("/prepaid", 402),
		403: paying.from("127.0.0.66").expect("/", 403),
		414: paying.expect(manyReadings, 414),
		418: paying.expect("/teapot", 200, 418),
		429: paying.expect("/plain", 200, 429),
		599: paying.expect("/unnamed", 200, 599),
	}
}

// describe writes out a reply without its numbers, some of which are times.
func describe(r reply) string {
	var text strings.Builder
	header := r.header.Clone()
	header.Del("date")
	_ = header.Write(&text) // A Builder takes all.
	return digits.ReplaceAllString(text.String()+r.body, "N")
}

var digits = regexp.MustCompile(`\d+`)

func expectSameAnswers(t *testing.T, got, want map[int]reply) {
	t.Helper()
	for status := range want {
		equal(t, fmt.Sprint("the answer with status ", status), describe(got[status]), describe(want[status]))
	}
}

func TestEveryStatusComesOutTheSameOnBothDoors(t *testing.T) {
	t.Parallel()
	want := answersOf(start(t, setup{policy: statusesPolicy, door: "extauthz"}).client)
	onDoors(t, doors[1:], setup{policy: statusesPolicy}, func(t *testing.T, s *stack) {
		expectSameAnswers(t, answersOf(s.client), want)
	})
	for _, door := range doors {
		t.Run("a user's config on "+door, func(t *testing.T) {
			expectSameAnswers(t, answersOf(startShop(t, statusesPolicy, door).partners), want)
		})
	}
}
