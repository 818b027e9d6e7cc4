package gate

import (
	"errors"
	"strings"
	"testing"
)

func TestUsageListsSlotsKeysAndModels(t *testing.T) {
	r := newRig(t, `
plans: {p: {limits: 9/h, concurrent: 5}}
keys: {static: [{key: a, plan: p, account: acme}, {key: b, plan: p, account: acme}]}
rules:
  - {name: models, by: [caller, "body:model"], limits: 9/h}
  - {name: per-key, by: key, limits: 9/h}`)
	equal(t, r.usedBy("acme"), "p/hour=0, models/hour=0")
	for _, call := range [][2]string{{"a", "small"}, {"a", "large"}, {"b", "small"}} {
		chat := request("POST /", "x-api-key:"+call[0], "content-type:application/json")
		chat.Body = []byte(`{"model": "` + call[1] + `"}`)
		r.expect(chat, 200)
	}

	usage, err := r.Usage(t.Context(), Subject{Account: "acme"})
	equal(t, err, nil)
	equal(t, describeUsage(usage), "p/hour=3, large models/hour=1, small models/hour=2")
	equal(t, len(usage.Slots), 1)
	equal(t, usage.Slots[0], SlotStatus{Name: "p/concurrent", Limit: 5, InUse: 3})

	grant, err := r.Keys().Find(t.Context(), "a", nil)
	equal(t, err, nil)
	usage, err = r.KeyUsage(t.Context(), grant)
	equal(t, err, nil)
	equal(t, describeUsage(usage), "p/hour=3, large models/hour=1, small models/hour=2, per-key/hour=2")
}

func TestCallersAreNotShownHiddenOrShadowLimits(t *testing.T) {
	r := newRig(t, `
anonymous: p
usage_path: /usage
plans: {p: {limits: [9/h, {rate: 5/min, hidden: true}]}}
rules: {name: trial, limits: 1/day, concurrent: 1, shadow: true}`)
	body := r.Decide(t.Context(), request("GET /usage")).Body
	equal(t, strings.Contains(body, "p/hour"), true)
	equal(t, strings.Contains(body, "p/minute"), false)
	equal(t, strings.Contains(body, "trial"), false)
}

func TestExplainKnowsTheStoreAndChangesNothingInIt(t *testing.T) {
	r := newRig(t, "anonymous: p\nplans: {p: {limits: 1/h, ban: {after: 1, within: 1h, for: 1h}}}")
	expectReason := func(want Reason) {
		t.Helper()
		equal(t, r.Explain(t.Context(), request("GET /")).Reason, want)
		equal(t, r.Explain(t.Context(), request("GET /")).Reason, want)
	}
	expectReason(Admitted)
	r.expect(request("GET /"), 200)
	expectReason(Limited)
	r.expect(request("GET /"), 429)
	expectReason(Banned)
	r.Gate = New(r.Policy(), failingStore{err: errors.New("down")}, Options{})
	expectReason(Unavailable)
}
