package keys

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// rig is a directory whose HTTP source answers as told, on a clock that the test moves.
type rig struct {
	*Directory
	t      *testing.T
	now    time.Time
	asked  atomic.Int64
	answer atomic.Pointer[http.HandlerFunc]
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, now: time.Now()}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.asked.Add(1)
		_, _ = io.Copy(io.Discard, request.Body)
		(*r.answer.Load())(w, request)
	}))
	t.Cleanup(server.Close)
	policy := parsePolicy("plans: {pro: {limits: [5/s, 9/month]}}\nkeys: {lookup: {http: {url: '" + server.URL + "/?token=hunter2'}}}")
	r.Directory = NewResolver(Options{}).For(policy)
	r.clock = func() time.Time { return r.now }
	return r
}

// answers takes headers as names and values in turn. The status 0 never answers.
func (r *rig) answers(status int, body string, headers ...string) {
	r.answer.Store(new(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if status == 0 {
			<-request.Context().Done()
			return
		}
		w.Header().Set("Location", "/elsewhere")
		for header := range slices.Chunk(headers, 2) {
			w.Header().Set(header[0], header[1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	})))
}

// expect finds a key after some time. The outcome is a plan, "unknown", or part of an error.
func (r *rig) expect(after time.Duration, key, want string, wantAsked int64) {
	r.t.Helper()
	r.now = r.now.Add(after)
	got := outcome(r.Directory, key)
	asked := r.asked.Swap(0)
	if !strings.Contains(got, want) || strings.Contains(got, "hunter2") || asked != wantAsked {
		r.t.Errorf("%q after %d lookups, want %q after %d", got, asked, want, wantAsked)
	}
}

func TestAnswersAreCachedAndOutlastAFailingSource(t *testing.T) {
	r := newRig(t)
	r.answers(404, "")
	r.expect(0, "k", "unknown", 1)
	r.answers(200, `{"plan": "pro"}`)
	r.expect(59*time.Second, "k", "unknown", 0)
	r.expect(time.Second, "k", "pro", 1)
	r.answers(500, "")
	r.expect(59*time.Minute, "k", "pro", 0)
	r.expect(time.Minute, "k", "pro", 1)
	r.expect(time.Second, "k", "pro", 0)
	r.expect(23*time.Hour, "k", "pro", 1)
	r.expect(time.Hour, "k", "answered 500", 1)
	r.answers(404, "")
	r.expect(0, "k", "unknown", 1)
	r.expect(0, "not a key \xff", "unknown", 0)
}

func TestNonsenseIsAnErrorThatNamesItsCause(t *testing.T) {
	r := newRig(t)
	t.Setenv("RATE", "5/s")
	for want, answer := range map[string]struct {
		status int
		body   string
	}{
		"deadline exceeded":   {0, ""},
		"redirect":            {307, ""},
		"not a JSON object":   {200, "<html>"},
		"no plan":             {200, "null"},
		`unknown plan "[key]`: {200, `{"plan": "hunter2"}`},
		"COUNT/PERIOD":        {200, `{"plan": "pro", "limits": "${RATE}"}`},
		"control characters":  {200, `{"plan": "pro", "account": "a\r\nx-admin: 1"}`},
		"write a date":        {200, `{"plan": "pro", "expires": "01/02/2030"}`},
		"cap: ":               {200, `{"plan": "pro", "cap": 30}`},
		"allow: ":             {200, `{"plan": "pro", "allow": false}`},
		"over 64 KiB":         {200, strings.Repeat(" ", 70_000)},
	} {
		r.answers(answer.status, answer.body)
		r.expect(0, "hunter2", want, 1)
	}
}

func TestAnAnswerOverridesThePlan(t *testing.T) {
	r := newRig(t)
	r.answers(200, `{"plan": "PRO", "account": 42, "limits": [[1, 50]], "renews": "2027-01-31", "rules": null}`)
	grant, err := r.Find(t.Context(), "k", nil)
	if err != nil {
		t.Fatal(err)
	}
	limits := grant.Plan.Terms.Limits
	if got := fmt.Sprint(grant.Account, " ", limits[0].Count, limits[0].Renews, limits[1].Count); got != "42 9 {January 31} 50" {
		t.Error(got)
	}
	r.answers(200, `{"plan": "pro", "cap": ["3/min"], "allow": {"models": ["small*"]}}`)
	grant, err = r.Find(t.Context(), "narrow", nil)
	if err != nil || grant.Plan.KeyCap.Cost.Limits[0].Count != 3 || fmt.Sprint(grant.Plan.KeyAllow.Models) != "[small*]" {
		t.Errorf("%+v, %v", grant, err)
	}
	r.answers(200, `{"plan": "pro", "expires": "2020-01-01T00:00:00Z"}`)
	_, err = r.Find(t.Context(), "old", nil)
	if !errors.Is(err, ErrExpired) {
		t.Error(err)
	}
}

func TestGuessesEvictNoCustomerAndStayBounded(t *testing.T) {
	r := newRig(t)
	r.answers(200, `{"plan": "pro"}`)
	r.expect(0, "customer", "pro", 1)
	r.source.answer = func(context.Context, string) (*Answer, error) { return nil, nil }
	const guesses = maxUnknown + maxUnknown/5
	for i := range guesses {
		_, _ = r.Find(t.Context(), fmt.Sprint("guess-", i), nil)
	}
	kept := 0
	for i := range guesses {
		_, found := r.cache.unknown.GetIfPresent(sha256.Sum256(fmt.Append(nil, "guess-", i)))
		if found {
			kept++
		}
	}
	// The cache evicts in the background, so it may be a little behind.
	if kept == 0 || kept > maxUnknown+maxUnknown/20 {
		t.Errorf("%d unknown keys are kept", kept)
	}
	r.expect(0, "customer", "pro", 0)
}

func TestAGatewaysNotFoundIsAFailure(t *testing.T) {
	for name, c := range map[string]struct{ body, contentType, want string }{
		"nginx":         {"<html>\r\n<head><title>404 Not Found</title></head></html>", "text/html", "page of text"},
		"a bucket":      {`<?xml version="1.0"?><Error/>`, "application/xml", "page of text"},
		"Kong":          {`{"message":"no Route matched with those values"}`, "application/json", "no route"},
		"ingress-nginx": {"default backend - 404", "text/plain", "page of text"},
		"net/http":      {"404 page not found\n", "text/plain", "page of text"},
		"Hono":          {"404 Not Found", "text/plain", "page of text"},
		"Envoy":         {"", "", "no route"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.answers(200, `{"plan": "pro"}`, upstreamTime, "1")
			r.expect(0, "customer", "pro", 1)
			r.answers(404, c.body, "Content-Type", c.contentType)
			r.expect(2*time.Hour, "customer", "pro", 1)
			r.expect(time.Minute, "customer", "pro", 1)
			r.expect(0, "unseen", c.want, 1)
		})
	}
}

func TestTheSourcesOwnNotFoundEndsAKey(t *testing.T) {
	r := newRig(t)
	for _, c := range []struct{ body, contentType string }{
		{"", ""},
		{"", "text/html; charset=utf-8"},
		{`"no such key"`, "text/html; charset=utf-8"},
		{`{"detail": "Not Found"}`, "application/json"},
	} {
		r.answers(200, `{"plan": "pro"}`)
		r.expect(2*time.Hour, "k", "pro", 1)
		r.answers(404, c.body, "Content-Type", c.contentType)
		r.expect(2*time.Hour, "k", "unknown", 1)
	}
}

func TestAnAnswerCanSayThatAKeyHasEnded(t *testing.T) {
	r := newRig(t)
	for fields, want := range map[string]string{
		`"revoked": true`:                      "revoked",
		`"Revoked": "2026-05-01"`:              "revoked",
		`"revoked_at": 1777600000`:             "revoked",
		`"active": false`:                      "revoked",
		`"is_active": 0`:                       "revoked",
		`"enabled": "False"`:                   "revoked",
		`"status": "Suspended"`:                "revoked",
		`"revoked": false, "active": true`:     "pro",
		`"revoked": null, "active": null`:      "pro",
		`"revoked_at": "0001-01-01T00:00:00Z"`: "pro",
		`"status": "trialing", "blocked": []`:  "pro",
	} {
		r.answers(200, `{"plan": "pro", `+fields+`}`)
		r.expect(2*time.Hour, "k", want, 1)
	}
	r.answers(200, `{"active": false}`)
	r.expect(2*time.Hour, "k", "revoked", 1)
	r.answers(200, `{"plan": "pro", "active": true}`)
	r.expect(59*time.Second, "k", "revoked", 0)
	r.expect(time.Second, "k", "pro", 1)
}

func TestAStatusThatIsNotUnderstoodAdmitsNobody(t *testing.T) {
	r := newRig(t)
	for _, field := range []string{
		`"revoked_at": {"Time": "2026-05-01T00:00:00Z", "Valid": true}`,
		`"revoked": [true]`,
		`"active": {"Bool": false, "Valid": true}`,
		`"enabled": "off"`,
		`"status": "canceled"`,
		`"status": {"revoked": true}`,
	} {
		r.answers(200, `{"plan": "pro"}`)
		r.expect(2*time.Hour, "hunter2", "pro", 1)
		r.answers(200, `{"plan": "pro", `+field+`}`)
		r.expect(2*time.Hour, "hunter2", "not clear whether", 1)
		r.expect(0, "hunter2", "not clear whether", 1)
	}
}
