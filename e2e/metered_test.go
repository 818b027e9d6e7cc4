package e2e

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/internal/money"
	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store/memstore"
)

// customers is how many accounts a customerPolicy has.
const customers = 250

// customerPolicy has the accounts c0, c1 and so on, whose keys are key-c0 and so
// on. They are all on one plan, and read their usage at /usage.
func customerPolicy(plan, more string) string {
	var policy strings.Builder
	policy.WriteString("usage_path: /usage\nidentity: {key_headers: [x-api-key, authorization]}\n")
	policy.WriteString("plans: {p: " + plan + "}\nkeys:\n  static:\n")
	for i := range customers {
		fmt.Fprintf(&policy, "    - {key: key-c%d, account: c%[1]d, plan: p}\n", i)
	}
	return policy.String() + more
}

// shop is an API behind a customerPolicy: through Envoy, or in the Go middleware.
type shop struct {
	client
	// stack is nil for the middleware.
	stack *stack
	// inFlight counts the requests that have begun and are not yet settled.
	inFlight func() int
	next     *atomic.Int64
}

// openShop puts two replicas on Redis in front of an API. The door may be "middleware".
func openShop(t *testing.T, config setup, api http.Handler) shop {
	t.Helper()
	if config.door == "middleware" {
		return openMiddlewareShop(t, config.policy, api)
	}
	config.redis = true
	config.serve = slices.Concat(config.serve, withAdminAPI)
	s := start(t, config)
	s.proxy.Kill()
	s.apiAddress = serveLocally(t, api)
	s.client, s.proxy = s.startEnvoy(config.door)
	return shop{client: s.client, stack: s, inFlight: s.unsettled, next: new(atomic.Int64)}
}

// unsettled counts the requests that are being followed, or whose settlement has failed so far.
func (s *stack) unsettled() int {
	return s.seriesSum("plangate_followed_requests") + s.seriesSum("plangate_unsettled_requests")
}

func openMiddlewareShop(t *testing.T, text string, api http.Handler) shop {
	policy, err := plans.Parse("policy.yaml", []byte(text))
	noError(t, err)
	g := gate.New(policy, memstore.New(memstore.Options{}), gate.Options{})
	t.Cleanup(func() { noError(t, g.Close()) })
	limited := g.Middleware(api)
	var running atomic.Int64
	address := serveLocally(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		running.Add(1)
		defer running.Add(-1)
		limited.ServeHTTP(w, r)
	}))
	return shop{client: newClient(t, address), inFlight: func() int { return int(running.Load()) }, next: new(atomic.Int64)}
}

func serveLocally(t *testing.T, handler http.Handler) (address string) {
	server := httptest.NewUnstartedServer(handler)
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.Listener.Addr().String()
}

// inEachShop runs a test behind each of some doors.
func inEachShop(t *testing.T, doors []string, policy string, api func() http.Handler, test func(*testing.T, shop)) {
	t.Parallel()
	for _, door := range doors {
		t.Run(door, func(t *testing.T) { test(t, openShop(t, setup{policy: policy, door: door}, api())) })
	}
}

// customer is one account of a shop.
type customer struct {
	shop
	account string
}

// newCustomer returns an account that has not been used.
func (s shop) newCustomer() customer {
	account := fmt.Sprint("c", s.next.Add(1)-1)
	s.client = s.key("key-" + account)
	return customer{s, account}
}

func (c customer) with(headers ...string) customer {
	c.client = c.client.with(headers...)
	return c
}

func (s shop) awaitSettled() {
	s.t.Helper()
	testenv.Eventually(s.t, "every request is settled", func() bool { return s.inFlight() == 0 })
}

// used is what a rule has charged once all requests are settled. Money is in millionths.
func (c customer) used(rule string) (sum int) {
	c.t.Helper()
	c.awaitSettled()
	var usage struct {
		Limits []struct {
			Name string
			Used json.Number
		}
	}
	noError(c.t, json.Unmarshal([]byte(c.until("/usage", hasStatus(200)).body), &usage))
	for _, limit := range usage.Limits {
		if !strings.HasPrefix(limit.Name, rule+"/") {
			continue
		}
		amount, err := limit.Used.Int64()
		if rule == "spend" {
			amount, err = money.Parse(limit.Used.String())
		}
		noError(c.t, err)
		sum += int(amount)
	}
	return sum
}

// open posts JSON, and returns the response with its body unread.
func (c client) open(ctx context.Context, target, body string) (*http.Response, error) {
	return c.openWith(ctx, target, strings.NewReader(body))
}

// openWith sends a body of unknown length in chunks.
func (c client) openWith(ctx context.Context, target string, body io.Reader) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+c.address+target, body)
	if err != nil {
		return nil, err
	}
	for header := range slices.Chunk(c.headers, 2) {
		request.Header.Add(header[0], header[1])
	}
	if request.Header.Get("content-type") == "" {
		request.Header.Set("content-type", "application/json")
	}
	return c.transport.RoundTrip(request)
}

// postJSON returns a reply with status 0 if it did not arrive whole.
func (c client) postJSON(target, body string) reply {
	response, err := c.open(c.ctx, target, body)
	if err != nil {
		return reply{body: err.Error()}
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		return reply{body: err.Error()}
	}
	return reply{response.StatusCode, response.Header, string(answer)}
}

func (c client) expectPost(target, body string, status int) reply {
	c.t.Helper()
	r := c.postJSON(target, body)
	if r.status != status {
		c.t.Fatalf("%s with %.100q: status %d, want %d\n%.500s", target, body, r.status, status, r.body)
	}
	return r
}

// readUntil posts JSON, and hangs up once count lines of the answer have had a text.
func (c client) readUntil(target, body, text string, count int) {
	c.t.Helper()
	response, err := c.open(c.ctx, target, body)
	noError(c.t, err)
	defer response.Body.Close()
	for lines := bufio.NewScanner(response.Body); count > 0; {
		if !lines.Scan() {
			c.t.Fatalf("the answer with status %d ended before %q", response.StatusCode, text)
		}
		if strings.Contains(lines.Text(), text) {
			count--
		}
	}
}
