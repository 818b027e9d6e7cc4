package gate

import (
	"strings"
	"testing"
)

// declaring is a request as the ratelimit door gets it, from a config with some words.
func declaring(words string) *Request {
	return &Request{
		Method: "POST", Host: "api", Target: "/v1", Address: ParseAddress("192.0.2.1"),
		Declared: ParseDeclaration("api_key path method host " + words),
	}
}

func (r *rig) expectMisconfigured(request *Request, word string) {
	r.t.Helper()
	detail := r.expect(request, 503).Detail
	if !strings.Contains(detail, `"`+word+`"`) {
		r.t.Errorf("%q does not name %s", detail, word)
	}
}

func TestARequestThatDisprovesWhatIsSuppliedGets503(t *testing.T) {
	r := newRig(t, open+"rules: {name: r, match: {path: /v1, method: POST, host: api, body: {model: large}}, limits: 1/h}")
	r.expect(declaring("body"), 200, 200)
	for word, spoil := range map[string]func(*Request){
		"path":   func(r *Request) { r.Target = "" },
		"method": func(r *Request) { r.Method = "" },
		"host":   func(r *Request) { r.Host = "" },
		"body":   func(r *Request) { r.Headers = []Header{{Name: "content-length", Value: "17"}} },
	} {
		request := declaring("body")
		spoil(request)
		r.expectMisconfigured(request, word)
	}

	partial := declaring("body")
	partial.Headers = []Header{{Name: "content-length", Value: "17"}}
	partial.Body = []byte("{}")
	r.expectMisconfigured(partial, "body")
}

func TestARequestThatDisprovesHowItCameGets503(t *testing.T) {
	r := newRig(t, open+"identity: {trusted_hops: 1}")
	via := func(words, forwardedFor string) *Request {
		request := declaring(words)
		request.Address = ParseAddress("")
		request.Peer = ParseAddress("10.0.0.1")
		request.Headers = []Header{{Name: "x-forwarded-for", Value: forwardedFor}}
		return request
	}
	equal(t, r.expect(via("appends_peer", "192.0.2.7,10.0.0.1"), 200).Address.String(), "192.0.2.7")
	r.expectMisconfigured(via("appends_peer", "198.51.100.1,192.0.2.7"), "appends_peer")
	r.expectMisconfigured(via("unix_peer", "192.0.2.7"), "unix_peer")
}

func TestWhatOnlyAFollowerCanCountGets503WithoutOne(t *testing.T) {
	for _, policy := range []string{
		"anonymous: p\nplans: {p: {concurrent: 1}}",
		open + "rules: {name: r, concurrent: 1}",
		open + "rules: {name: r, limits: 9/h, charge: {response_json: tokens}}",
	} {
		r := newRig(t, policy)
		r.expectMisconfigured(declaring("settles response_json.tokens"), "follows")
		equal(t, r.expect(declaring("settles follows"), 200).Followed, true)
	}

	r := newRig(t, open+`rules:
  - {name: rows, limits: 9/h, charge: {response_header: x-rows}}
  - {name: trial, shadow: true, concurrent: 1}`)
	d := r.expect(declaring("settles response_header.x-rows"), 200)
	equal(t, d.Ticket != "" && d.Metered && !d.Followed, true)
}

func TestAskingForTheBodyChargesNothing(t *testing.T) {
	r := newRig(t, "anonymous: p\nplans: {p: {limits: 1/h}}\nrules: {name: r, match: {path: /v1/**}, by: 'body:model', limits: 9/h}")
	onHeaders := func(line string) *Request {
		request := request(line)
		request.BodyOnRequest = true
		return request
	}
	for range 2 {
		equal(t, r.Decide(t.Context(), onHeaders("POST /V1//chat")).Reason, NeedsBody)
	}
	r.expect(onHeaders("POST /upload"), 200, 429)
}

func TestABodyThatMayLiftTheNeedForAKeyIsAskedFor(t *testing.T) {
	r := newRig(t, "plans: {p: {limits: 1/h}}\nrules: {name: r, match: {path: /rpc, body: {op: ping}}, public: true, limits: 9/h}")
	keyless := request("POST /rpc")
	keyless.BodyOnRequest = true
	equal(t, r.Decide(t.Context(), keyless).Reason, NeedsBody)
}
