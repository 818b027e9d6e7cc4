package gate

import (
	"errors"
	"testing"
)

const oneKey = "plans: {p: {limits: 2/h}}\nkeys: {static: {key: k, plan: p}}\n"

func TestOwnRefusalsCanEarnABan(t *testing.T) {
	r := newRig(t, oneKey+"rules: {name: abuse, by: address, ban: {status: 401, after: 3, within: 1h, for: 1h}}")
	r.expect(request("GET /", "x-api-key:k"), 200)
	r.expect(request("GET /", "x-api-key:wrong"), 401, 401, 401, 403)
	r.expect(request("GET /", "x-api-key:k"), 403)

	r = newRig(t, oneKey+"rules: {name: abuse, ban: {status: 429, after: 2, within: 1h, for: 1h}}")
	r.expect(request("GET /", "x-api-key:wrong"), 401, 401, 401)
	r.expect(request("GET /", "x-api-key:k"), 200, 200, 429, 429, 403)
}

func TestARefusalIsOneOffenceUnderARule(t *testing.T) {
	r := newRig(t, open+"rules: {name: login, limits: 1/h, ban: {status: 429, after: 2, within: 1h, for: 1h}}")
	r.expect(request("GET /"), 200, 429, 429, 403)
}

func TestABanCanStartAtTheFirstOffence(t *testing.T) {
	r := newRig(t, open+"rules: {name: trap, match: {path: /.env}, limits: 0/h, ban: {after: 1, within: 1h, for: 1h}}")
	r.expect(request("GET /"), 200)
	r.expect(request("GET /.env"), 429, 403)
}

func TestARuleChoosesWhatAnOutageMeansForItsRequests(t *testing.T) {
	r := newRig(t, open+`
on_store_error: allow
rules:
  - {name: login, match: {path: /login}, limits: 1/h, on_store_error: deny}
  - {name: search, match: {path: [/search, /login]}, limits: 1/h, on_store_error: local}`)
	r.Gate = New(r.Policy(), failingStore{err: errors.New("down")}, Options{})
	r.expect(request("GET /"), 200, 200)
	r.expect(request("GET /LOGIN/"), 503)
	r.expect(request("GET /search"), 200, 429)
}
