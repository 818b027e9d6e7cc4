package notify

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/internal/testing/testbooks"
	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/memstore"
)

const secret = "whsec_c2VjcmV0LW9mLXRoZS10ZXN0cw=="

func testPolicy(t *testing.T) *plans.Policy {
	policy, err := plans.Parse("p.yaml", []byte(`
namespace: t
anonymous: free
plans: {free: {limits: 10/day}}
rules: [{name: Spend, limits: 50.00/month, charge: 0.002}]
notify: {url: "https://hooks.test/t0ken", secret: "`+secret+`"}
`))
	if err != nil {
		t.Fatal(err)
	}
	return policy
}

// rig is senders on a memory store, and their receiver. It runs on synctest's clock.
type rig struct {
	t      *testing.T
	store  *memstore.Store
	policy *plans.Policy
	books  *books.Books

	mu sync.Mutex
	// status is the receiver's answer; 0 is a refused connection.
	status int
	// ids has one for each post.
	ids     []string
	results map[Result]int
	backlog store.Backlog
}

func newRig(t *testing.T, senders, status int) *rig {
	r := &rig{t: t, store: memstore.New(memstore.Options{}), policy: testPolicy(t), status: status, results: map[Result]int{}}
	t.Cleanup(func() { _ = r.store.Close() })
	for range senders {
		r.startSender()
	}
	return r
}

func (r *rig) startSender() { go r.newSender().Run(r.t.Context()) }

func (r *rig) newSender() *Sender {
	t := r.t
	return New(r.store, func() *plans.Policy { return r.policy }, Options{
		Books:     r.books,
		Transport: r,
		Attempted: func(result Result, _ string, cause error) {
			if strings.Contains(fmt.Sprint(cause), "t0ken") {
				t.Errorf("the cause shows the URL: %v", cause)
			}
			r.locked(func() { r.results[result]++ })
		},
		Counted:     func(backlog store.Backlog) { r.locked(func() { r.backlog = backlog }) },
		StoreFailed: func(err error) { t.Error(err) },
	})
}

func (r *rig) locked(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

func (r *rig) RoundTrip(request *http.Request) (*http.Response, error) {
	body, _ := io.ReadAll(request.Body)
	verifier, _ := standardwebhooks.NewWebhook(secret)
	err := verifier.Verify(body, request.Header)
	if err != nil {
		r.t.Error(err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ids = append(r.ids, request.Header.Get("webhook-id"))
	if r.status == 0 {
		return nil, errors.New("connection refused")
	}
	return &http.Response{StatusCode: r.status, Body: http.NoBody, Header: http.Header{"Location": {"/elsewhere"}}}, nil
}

// cross takes some accounts past 80% of a limit.
func (r *rig) cross(accounts int) {
	terms := &store.Terms{Limits: []store.Limit{{Name: "day", Count: 10, Period: store.Day, Window: store.Fixed}}}
	for i := range accounts {
		record := store.Key{Name: fmt.Sprintf("t:{a:%d}", i), Class: store.Pinned}
		charge := store.Charge{Record: record, Terms: terms, Cost: 8, Need: 8, Notify: r.policy.Notify.Shares}
		_, err := r.store.Decide(context.Background(), store.Txn{Charges: []store.Charge{charge}})
		if err != nil {
			r.t.Fatal(err)
		}
	}
}

// after lets time pass, and checks the events that were delivered, given up, and still wait.
func (r *rig) after(d time.Duration, delivered, abandoned int, waiting int64) {
	r.t.Helper()
	time.Sleep(d)
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.results[Delivered] != delivered || r.results[Abandoned] != abandoned || r.backlog.Waiting != waiting {
		r.t.Errorf("results %v and %d waiting; want %d delivered, %d abandoned and %d waiting",
			r.results, r.backlog.Waiting, delivered, abandoned, waiting)
	}
}

func (r *rig) distinctIDs() int {
	distinct := map[string]bool{}
	r.locked(func() {
		for _, id := range r.ids {
			distinct[id] = true
		}
	})
	return len(distinct)
}

func TestSendersShareABurstAndPostEachEventOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, 3, http.StatusNoContent)
		r.cross(200)
		r.after(3*pollEvery, 200, 0, 0)
		r.after(time.Minute, 200, 0, 0)
		if r.distinctIDs() != 200 {
			t.Errorf("%d different ids", r.distinctIDs())
		}
	})
}

func TestAnEventOutlastsAReceiverThatIsDownForAnHour(t *testing.T) {
	for _, status := range []int{0, http.StatusFound, http.StatusInternalServerError} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, 2, status)
			r.cross(1)
			r.after(time.Hour, 0, 0, 1)
			r.locked(func() { r.status = http.StatusOK })
			r.after(maxWait+3*pollEvery, 1, 0, 0)
			r.locked(func() {
				posts := len(r.ids)
				if posts < 12 || posts > 25 {
					t.Errorf("%d posts in an hour", posts)
				}
			})
			if r.distinctIDs() != 1 {
				t.Errorf("%d different ids", r.distinctIDs())
			}
		})
	}
}

func TestAnEventIsGivenUpAfterThreeDays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, 0, http.StatusBadGateway)
		r.cross(1)
		time.Sleep(giveUpAfter - time.Minute)
		r.startSender()
		r.after(time.Minute/2, 0, 0, 1)
		r.after(2*maxWait, 0, 1, 0)
	})
}

func TestAnEventThatIsBeingRetriedOutlivesTheStore(t *testing.T) {
	testbooks.OnBoth(t, func(t *testing.T, address string) {
		r := newRig(t, 0, http.StatusBadGateway)
		r.books = testbooks.Open(t, address)
		r.cross(atOnce + 3)
		r.newSender().round(t.Context())
		if r.results[Failed] != atOnce || r.backlog.Waiting != atOnce+3 {
			t.Fatalf("results %v and %d waiting", r.results, r.backlog.Waiting)
		}

		r.store, r.status = memstore.New(memstore.Options{}), http.StatusOK
		testenv.Eventually(t, "two replicas deliver all", func() bool {
			var rounds sync.WaitGroup
			for range 2 {
				rounds.Go(func() { r.newSender().round(t.Context()) })
			}
			rounds.Wait()
			return r.backlog.Waiting == 0
		})
		if r.results[Delivered] != atOnce+3 || r.distinctIDs() != atOnce+3 {
			t.Errorf("results %v, with %d different ids", r.results, r.distinctIDs())
		}
	})
}

func TestMessages(t *testing.T) {
	at := time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC)
	until := at.Add(time.Hour)
	for _, c := range []struct {
		event    store.Event
		wantType string
		wantData string
	}{
		{
			store.Event{Kind: store.ShareReached, Record: "t:{a:a%7Bb}", Limit: "free/day", Share: 80, Capacity: 10, Amount: 9, Until: until},
			"limit.reached", `{"account":"a{b","limit":"free/day","percent":80,"used":9,"capacity":10,"until":"2027-01-02T04:04:05Z"}`,
		},
		{
			store.Event{Kind: store.CreditExhausted, Record: "t:{a:acme}:spend:DIGEST", Label: "large", Amount: 1750},
			"credit.exhausted", `{"account":"acme","rule":"Spend","model":"large","balance":0.00175}`,
		},
		{
			store.Event{Kind: store.CreditExhausted, Record: "t:{a:acme}:removed", Amount: 1750},
			"credit.exhausted", `{"account":"acme","rule":"removed"}`,
		},
		{
			store.Event{Kind: store.BanStarted, Record: "t:{a:acme}", Until: until},
			"account.banned", `{"account":"acme","until":"2027-01-02T04:04:05Z"}`,
		},
	} {
		c.event.At = at
		m, _ := messageOf(c.event, testPolicy(t))
		got, err := json.Marshal(m)
		want := fmt.Sprintf(`{"type":%q,"timestamp":"2027-01-02T03:04:05Z","data":%s}`, c.wantType, c.wantData)
		if err != nil || string(got) != want {
			t.Errorf("got  %s, %v\nwant %s", got, err, want)
		}
	}
}
