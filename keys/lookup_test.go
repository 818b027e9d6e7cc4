package keys

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plangate/plangate/plans"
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
	policy, err := plans.Parse("p.yaml", []byte("plans: {pro: {limits: [5/s, 9/month]}}\nkeys: {lookup: {http: {url: '"+server.URL+"/?token=hunter2'}}}"))
	if err != nil {
		t.Fatal(err)
	}
	r.Directory = NewResolver(Options{}).For(policy)
	r.clock = func() time.Time { return r.now }
	return r
}

func (r *rig) answers(status int, body string) {
	r.answer.Store(new(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if status == 0 {
			<-request.Context().Done()
			return
		}
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	})))
}

// expect finds a key after some time. The outcome is a plan, "unknown", or part of an error.
func (r *rig) expect(after time.Duration, key, want string, wantAsked int64) {
	r.t.Helper()
	r.now = r.now.Add(after)
	got := "unknown"
	if grant, err := r.Find(r.t.Context(), key, nil); err != nil {
		got = err.Error()
	} else if grant != nil {
		got = grant.Plan.Name
	}
	if asked := r.asked.Swap(0); !strings.Contains(got, want) || strings.Contains(got, "hunter2") || asked != wantAsked {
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
		"over 64 KiB":         {200, strings.Repeat(" ", 70_000)},
	} {
		r.answers(answer.status, answer.body)
		r.expect(0, "hunter2", want, 1)
	}
}

func TestAnAnswerTailorsThePlan(t *testing.T) {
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
	r.answers(200, `{"plan": "pro", "expires": "2020-01-01T00:00:00Z"}`)
	if _, err := r.Find(t.Context(), "old", nil); !errors.Is(err, ErrExpired) {
		t.Error(err)
	}
}

func TestGuessesEvictNoCustomerAndStayBounded(t *testing.T) {
	r := newRig(t)
	r.answers(200, `{"plan": "pro"}`)
	r.expect(0, "customer", "pro", 1)
	r.options.Source = func(context.Context, string) (*Answer, error) { return nil, nil }
	for i := range maxUnknown + 10_000 {
		_, _ = r.Find(t.Context(), fmt.Sprint("guess-", i), nil)
	}
	if r.unknown.CleanUp(); r.unknown.EstimatedSize() > maxUnknown {
		t.Errorf("%d unknown keys are kept", r.unknown.EstimatedSize())
	}
	r.expect(0, "customer", "pro", 0)
}
