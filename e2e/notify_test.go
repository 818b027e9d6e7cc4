package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/plangate/plangate/internal/testing/testenv"
)

const webhookSecret = "whsec_c2VjcmV0LW9mLXRoZS10ZXN0cw=="

// webhookReceiver checks signatures as a user's would.
type webhookReceiver struct {
	t   *testing.T
	url string

	mu sync.Mutex
	// status is its answer. With 0 it answers nothing until the sender hangs up.
	status int
	// tried has the id of each post, and taken describes those that got 200.
	tried, taken []string
}

func startWebhookReceiver(t *testing.T, status int) *webhookReceiver {
	r := &webhookReceiver{t: t, status: status}
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)
	r.url = server.URL + "/hooks/t0ken"
	return r
}

func (r *webhookReceiver) policy(more ...string) string {
	return meteredPolicy(append(more, fmt.Sprintf("notify: {url: %q, secret: %q, at: [80%%, 100%%]}", r.url, webhookSecret))...)
}

func (r *webhookReceiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	verifier, _ := standardwebhooks.NewWebhook(webhookSecret)
	err := verifier.Verify(body, request.Header)
	if err != nil {
		r.t.Errorf("%s: %v", body, err)
	}
	var event struct {
		Type string
		Data struct {
			Account, Rule string
			Percent       int
		}
	}
	err = json.Unmarshal(body, &event)
	if err != nil {
		r.t.Errorf("%s: %v", body, err)
	}
	r.mu.Lock()
	status := r.status
	r.tried = append(r.tried, request.Header.Get("webhook-id"))
	if status == http.StatusOK {
		r.taken = append(r.taken, fmt.Sprint(event))
	}
	r.mu.Unlock()
	if status == 0 {
		<-request.Context().Done()
		return
	}
	w.WriteHeader(status)
}

func (r *webhookReceiver) answerWith(status int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.status = status
}

// await waits for a number of posts, and returns their ids and the events that were taken.
func (r *webhookReceiver) await(posts int) (ids, taken []string) {
	testenv.Eventually(r.t, fmt.Sprint(posts, " posts have arrived"), func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		ids, taken = slices.Clone(r.tried), slices.Sorted(slices.Values(r.taken))
		return len(ids) >= posts
	})
	return ids, taken
}

func TestEachShareAndBanIsPostedOnce(t *testing.T) {
	t.Parallel()
	for name, describe := range map[string]func(*testing.T) setup{
		"redis":   func(*testing.T) setup { return setup{redis: true} },
		"cluster": func(t *testing.T) setup { return setup{redis: true, store: testenv.StartCluster(t).URL()} },
		"sqlite":  func(t *testing.T) setup { return setup{store: "sqlite:" + filepath.Join(t.TempDir(), "db")} },
	} {
		t.Run(name, func(t *testing.T) {
			receiver := startWebhookReceiver(t, http.StatusOK)
			config := describe(t)
			config.door = "extauthz"
			config.policy = receiver.policy(
				"anonymous: small",
				"rules: [{name: quota, match: {path: /quota}, limits: 10/day}, ",
				"  {name: trap, match: {path: /trap}, limits: 1/min, ban: {after: 1, within: 1min, for: 1h}}]")
			s := start(t, config)
			s.expectBurst("/quota", tally{200: 10, 429: 5})
			s.key("key-a").expectBurst("/quota", tally{200: 10, 429: 30})
			s.key("key-b").expect("/trap", 200)
			s.key("key-b").do("/trap")

			receiver.await(3)
			for _, p := range s.replicas {
				testenv.Eventually(t, "none waits", func() bool { return seriesValue(p, "plangate_notifications_waiting") == 0 })
			}
			_, taken := receiver.await(3)
			equal(t, "events", strings.Join(taken, " "),
				"{account.banned {b trap 0}} {limit.reached {a quota 100}} {limit.reached {a quota 80}}")
		})
	}
}

func TestAnEventOutlivesItsReplicaAndAFailingReceiver(t *testing.T) {
	t.Parallel()
	receiver := startWebhookReceiver(t, 0)
	policy := receiver.policy("rules: [{name: quota, limits: 10/day}]")
	s := start(t, setup{policy: policy, door: "ratelimit", store: testenv.StartRedis(t).URL()})
	s.key("key-a").expectBurst("/", tally{200: 8})
	receiver.await(1)
	// The post hangs, and decisions go on.
	s.key("key-b").expect("/", 200)
	s.replicas[0].Kill()

	receiver.answerWith(http.StatusServiceUnavailable)
	other := s.startReplica()
	awaitLog(t, other, "the receiver answered 503")
	awaitSeries(t, other, "plangate_notifications_waiting", 1)
	receiver.answerWith(http.StatusOK)
	awaitSeries(t, other, `plangate_notifications_total{result="delivered"}`, 1)

	ids, taken := receiver.await(3)
	equal(t, "different ids", len(slices.Compact(ids)), 1)
	equal(t, "events", strings.Join(taken, " "), "{limit.reached {a quota 80}}")
	lacks(t, other.Output(), "t0ken", strings.TrimPrefix(webhookSecret, "whsec_"))
}

func TestTheEndOfCreditIsPosted(t *testing.T) {
	receiver := startWebhookReceiver(t, http.StatusOK)
	policy := "plans: {prepaid: {limits: {rate: 0/month, beyond: credit}}}\n" +
		"keys: {static: {key: k, plan: prepaid, account: acme}}\n" +
		fmt.Sprintf("notify: {url: %q, secret: %q}\n", receiver.url, webhookSecret)
	s := start(t, setup{policy: policy, door: "extauthz", store: "sqlite:" + filepath.Join(t.TempDir(), "db"), serve: withAdminAPI})
	s.operate("credit add --account acme --amount 3 --id first")
	s.key("k").expect("/", 200, 200, 200, 402, 402)
	awaitSeries(t, s.replicas[0], `plangate_notifications_total{result="delivered"}`, 1)
	_, taken := receiver.await(1)
	equal(t, "events", strings.Join(taken, " "), "{credit.exhausted {acme  0}}")
}
