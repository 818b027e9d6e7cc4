package gate

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/store"
)

func newHookedRig(t *testing.T, policy string, options Options) *rig {
	r := newRig(t, policy)
	r.Gate = New(r.Policy(), r.store, options)
	return r
}

// customers puts NAME-key on the plan pro, in the account NAME.
var customers = keys.Options{Source: func(_ context.Context, key string) (*keys.Answer, error) {
	if key == "broken" {
		return nil, errors.New("the database is down")
	}
	if account, known := strings.CutSuffix(key, "-key"); known {
		return &keys.Answer{Plan: "pro", Account: keys.Text(account)}, nil
	}
	return nil, nil
}}

func TestOwnSource(t *testing.T) {
	var failures []error
	options, asked := Options{Keys: customers, Failed: func(err error) { failures = append(failures, err) }}, 0
	options.Keys.Observe = func(*keys.Answer, error, time.Duration) { asked++ }
	r := newHookedRig(t, "plans: {pro: {limits: 2/h}}", options)
	equal(t, r.expect(request("GET /", "x-api-key:acme-key"), 200, 200, 429).Account, "acme")
	r.expect(request("GET /", "x-api-key:guess"), 401, 401)
	equal(t, asked, 2)
	equal(t, r.serve(answering(200, ""), "/", "x-api-key:broken").StatusCode, 503)
	equal(t, strings.Contains(fmt.Sprint(failures), "the database is down"), true)
}

func TestOwnBuckets(t *testing.T) {
	r := newHookedRig(t, "{plans: {pro: {limits: 3/h}}, rules: [{name: search, match: {path: /search}, limits: 1/h}]}", Options{
		Keys: customers,
		Bucket: func(_ context.Context, r *Request, _ Caller, _ string) string {
			team, _ := r.Header("team")
			return team
		},
	})
	r.expect(request("GET /search", "x-api-key:a-key", "team:c"), 200)
	equal(t, r.expect(request("GET /search", "x-api-key:b-key", "team:c"), 429).Rule, "search")
	r.expect(request("GET /", "x-api-key:b-key", "team:c"), 200, 200, 429)
	r.expect(request("GET /search", "x-api-key:b-key", "team:d"), 200)
	// A bucket is apart from the account of the same name.
	r.expect(request("GET /", "x-api-key:c-key"), 200, 200, 200, 429)
}

func TestOwnLimits(t *testing.T) {
	hourly := store.Limit{Count: 2, Period: time.Hour}
	own := map[string][]store.Limit{"two": {hourly}, "free": {}, "bad": {{Count: 1}}, "twice": {hourly, hourly}, "twotrial": {{Count: 1, Period: time.Hour}}}
	r := newHookedRig(t, "{plans: {pro: {limits: 1/h}}, rules: [{name: trial, shadow: true, limits: 9/h}]}", Options{
		Keys: customers,
		Limits: func(_ context.Context, _ *Request, caller Caller, rule string) []store.Limit {
			return own[caller.Account+rule]
		},
	})
	d := r.expect(request("GET /", "x-api-key:two-key"), 200, 200)
	equal(t, len(d.Shadowed), 1)
	equal(t, r.expect(request("GET /", "x-api-key:two-key"), 429).Limit, "2 per hour")
	equal(t, own["two"][0], hourly)
	r.expect(request("GET /", "x-api-key:free-key"), 200, 200, 200)
	r.expect(request("GET /", "x-api-key:other-key"), 200, 429)
	for account, cause := range map[string]string{"bad": "whole seconds", "twice": "same period"} {
		equal(t, strings.Contains(r.expect(request("GET /", "x-api-key:"+account+"-key"), 503).Err.Error(), cause), true)
	}
}
