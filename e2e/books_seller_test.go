package e2e

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/money"
	"github.com/plangate/plangate/internal/testing/mockllm"
	"github.com/plangate/plangate/internal/testing/testenv"
)

const (
	// includedSpend is what the plans team and metered include each month, in millionths.
	includedSpend = 20_000
	// smallQuota is how many requests the plan small has each month.
	smallQuota = 20
)

var sellerPolicy = fmt.Sprintf(`
usage_history: 90d
usage_path: /usage
prices: [{model: large, input: %d, output: %d}]
plans:
  prepaid: {limits: 9000000/month, rules: {spend: {rate: 0/month, beyond: credit}}}
  team: {limits: 9000000/month, rules: {spend: {rate: %s/month, beyond: credit}}}
  metered: {limits: 9000000/month, rules: {spend: {rate: %[3]s/month, beyond: overage}}}
  small: {limits: %d/month}
rules:
  - {name: spend, match: {path: /v1/**}, limits: 1000.00/month, charge: {llm: cost}}
  - {name: export, match: {path: /export/*}, limits: {rate: 0.00/month, beyond: credit}, charge: %s}
`, inputPrice, outputPrice, money.Format(includedSpend), smallQuota, money.Format(exportFee))

// seller is two replicas that sell a witness's API, and all that the test knows without asking them.
type seller struct {
	*stack
	model *witness
	// envoys take turns. On the module's door the second is in front of the other replica.
	envoys []client
	tags   atomic.Int64
	// buyers is written only while there is no load.
	buyers map[string]*buyer

	mu       sync.Mutex
	payments []payment
	// callIDs has the x-plangate-call of each answer, by tag.
	callIDs map[string]string
	// unfinished has the tags of the calls that may cost less than their whole answers.
	unfinished map[string]bool
	// mayBeLost is set once a follower has been killed.
	mayBeLost bool
}

// buyer is an account with a managed key.
type buyer struct {
	seller *seller
	madeKey
	account, plan string
	// failed counts the requests that were neither refused nor answered. Each may have been admitted.
	failed atomic.Int64
	// mayBeMissing is how many of its free requests a killed replica may have taken with it.
	mayBeMissing int
	// wasReset says that an operator has set its counters to 0, after its last request.
	wasReset bool
}

type payment struct {
	Account string `json:"account"`
	Rule    string `json:"rule"`
	Amount  string `json:"amount"`
	ID      string `json:"id"`
}

// openSeller puts the config's policy, if any, before sellerPolicy. It has three buyers, one for each way to pay.
func openSeller(t *testing.T, config setup) *seller {
	t.Helper()
	config.policy += sellerPolicy
	s := &seller{model: newWitness(), buyers: map[string]*buyer{}, callIDs: map[string]string{}, unfinished: map[string]bool{}}
	s.stack = openShop(t, config, s.model).stack
	s.envoys = []client{s.client}
	if config.door == "module" {
		other, _ := s.startEnvoy("extproc")
		s.envoys = append(s.envoys, other)
	}
	s.newBuyer("prepaid", "prepaid").pay(1000 * money.One)
	s.newBuyer("team", "team").pay(1000 * money.One)
	s.newBuyer("metered", "metered")
	return s
}

// post repeats a request to the admin API, on each replica in turn, until one takes it.
func (s *seller) post(path, body string) (answer string) {
	s.t.Helper()
	turn := int(s.tags.Add(1))
	testenv.Eventually(s.t, "a replica takes "+path+" "+body, func() bool {
		turn++
		r := s.adminOf(s.replicas[turn%len(s.replicas)]).postJSON(path, body)
		if r.status/100 == 4 {
			s.t.Fatalf("%s %s: status %d\n%s", path, body, r.status, r.body)
		}
		answer = r.body
		return r.status/100 == 2
	})
	return answer
}

func (s *seller) adminOf(replica *testenv.Plangate) client {
	return client{t: s.t, address: replica.Admin, transport: s.transport, ctx: s.ctx}.with("authorization", "Bearer "+operatorToken)
}

// numbered returns a name that no buyer has yet.
func (s *seller) numbered(name string) string { return fmt.Sprint(name, "-", len(s.buyers)) }

// newStranger makes an account with a key, which no replica has seen in use.
func (s *seller) newStranger(account, plan string) *buyer {
	b := &buyer{seller: s, account: account, plan: plan}
	answer := s.post("/v1/keys", fmt.Sprintf(`{"account": %q, "plan": %q}`, account, plan))
	noError(s.t, json.Unmarshal([]byte(answer), &b.madeKey))
	s.buyers[account] = b
	return b
}

// newBuyer makes an account whose key every replica knows.
func (s *seller) newBuyer(account, plan string) *buyer {
	b := s.newStranger(account, plan)
	b.awaitStatus(http.StatusOK)
	return b
}

// statusOn asks a replica what a free request would get, at no charge.
func (b *buyer) statusOn(replica *testenv.Plangate) int {
	r := b.seller.adminOf(replica).postJSON("/v1/check", fmt.Sprintf(`{"key": %q, "peek": true}`, b.Key))
	var answer struct{ Status int }
	if r.status != http.StatusOK || json.Unmarshal([]byte(r.body), &answer) != nil {
		return r.status
	}
	return answer.Status
}

func (b *buyer) awaitStatus(status int) {
	b.seller.t.Helper()
	for _, replica := range b.seller.replicas {
		testenv.Eventually(b.seller.t, fmt.Sprint(b.account, " would get ", status), func() bool { return b.statusOn(replica) == status })
	}
}

func (b *buyer) pay(millionths int64) {
	s := b.seller
	paid := payment{Account: b.account, Rule: "spend", Amount: money.Format(millionths), ID: fmt.Sprint("pay-", s.tags.Add(1))}
	s.send(paid)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.payments = append(s.payments, paid)
}

func (s *seller) send(paid payment) (answer string) {
	body, err := json.Marshal(paid)
	noError(s.t, err)
	return s.post("/v1/credit", string(body))
}

// payAgain sends every payment once more, as a payment provider may.
func (s *seller) payAgain() {
	for _, paid := range s.payments {
		contains(s.t, s.send(paid), `"repeated":true`)
	}
}

// next returns a new tag, and a client of the next Envoy.
func (b *buyer) next() (tag string, c client) {
	n := int(b.seller.tags.Add(1))
	tag = fmt.Sprint("t", n)
	return tag, b.seller.envoys[n%len(b.seller.envoys)].key(b.Key).with(tagHeader, tag)
}

// note remembers what a client has learnt of a request, and returns its status.
func (b *buyer) note(tag string, r reply) int {
	if r.status == 0 || r.status >= http.StatusInternalServerError {
		b.failed.Add(1)
		b.seller.markUnfinished(tag)
	}
	if r.status == http.StatusOK {
		b.seller.mu.Lock()
		defer b.seller.mu.Unlock()
		b.seller.callIDs[tag] = r.header.Get("x-plangate-call")
	}
	return r.status
}

func (s *seller) markUnfinished(tag string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unfinished[tag] = true
}

// browse makes a request that costs no money.
func (b *buyer) browse() (status int) {
	tag, c := b.next()
	return b.note(tag, c.do("/"))
}

// export makes a request with a fixed fee.
func (b *buyer) export() (status int) {
	tag, c := b.next()
	return b.note(tag, c.do(exportPath+tag))
}

// chatBody sets no limit on the output, so its default reserve is many times what any answer here costs.
func chatBody(tag string, stream bool) string {
	return fmt.Sprintf(`{"model": "large", "user": %q, "stream": %t, "messages": [{"role": "user", "content": "Hello"}]}`, tag, stream)
}

// chat asks the model for some words, and reads all of them.
func (b *buyer) chat(words int, stream bool) (status int) {
	tag, c := b.next()
	c = c.with(mockllm.Output, strconv.Itoa(words), mockllm.Input, strconv.Itoa(100+7*words), mockllm.Interval, "5ms")
	return b.note(tag, c.postJSON(chatPath, chatBody(tag, stream)))
}

// hangUp leaves a stream after its first word.
func (b *buyer) hangUp() (status int) {
	tag, c := b.next()
	b.seller.markUnfinished(tag)
	response, err := c.with(mockllm.Output, "3", mockllm.Stall, "words").open(c.ctx, chatPath, chatBody(tag, true))
	if err != nil {
		return b.note(tag, reply{})
	}
	defer response.Body.Close()
	bufio.NewScanner(response.Body).Scan()
	return b.note(tag, reply{status: response.StatusCode, header: response.Header})
}

// longStream is a call whose answer is read in the background.
type longStream struct {
	tag    string
	hangUp context.CancelFunc
	ended  chan struct{}
}

// openStream returns once the answer has begun. It has 20 words a second.
func (b *buyer) openStream(words int) longStream {
	var stream longStream
	testenv.Eventually(b.seller.t, "a stream begins", func() bool {
		tag, c := b.next()
		ctx, cancel := context.WithCancel(c.ctx)
		stream = longStream{tag, cancel, make(chan struct{})}
		c = c.with(mockllm.Output, strconv.Itoa(words), mockllm.Interval, "50ms")
		response, err := c.open(ctx, chatPath, chatBody(tag, true)) //nolint:bodyclose // The goroutine below closes it.
		noError(c.t, err)
		go func(ended chan struct{}) {
			defer close(ended)
			defer response.Body.Close()
			answer, _ := io.ReadAll(response.Body) // The text shows whether it is whole.
			if !strings.HasSuffix(string(answer), "[DONE]\n\n") {
				b.seller.markUnfinished(tag)
			}
		}(stream.ended)
		return b.note(tag, reply{status: response.StatusCode, header: response.Header}) == http.StatusOK
	})
	return stream
}

// shopping is clients that each repeat some request.
type shopping struct {
	t       *testing.T
	cancel  context.CancelFunc
	clients sync.WaitGroup
	mu      sync.Mutex
	counts  tally
}

// repeat makes each request again and again, with a short pause.
func (s *seller) repeat(requests ...func() (status int)) *shopping {
	ctx, cancel := context.WithCancel(s.ctx)
	load := &shopping{t: s.t, cancel: cancel, counts: tally{}}
	for _, request := range requests {
		load.clients.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(40 * time.Millisecond) {
				status := request()
				load.mu.Lock()
				load.counts[status]++
				load.mu.Unlock()
			}
		})
	}
	s.t.Cleanup(func() { load.stop() })
	return load
}

// startShopping makes each of some accounts send every kind of request that its plan pays for.
func (s *seller) startShopping(accounts ...string) *shopping {
	var requests []func() int
	for i, account := range accounts {
		b, random := s.buyers[account], rand.New(rand.NewPCG(uint64(i), 0))
		kinds := []func() int{
			b.browse, b.hangUp,
			func() int { return b.chat(1+random.IntN(40), false) },
			func() int { return b.chat(1+random.IntN(20), true) },
		}
		if b.plan == "prepaid" {
			kinds = append(kinds, b.export)
		}
		requests = append(requests, func() int { return kinds[random.IntN(len(kinds))]() })
	}
	return s.repeat(requests...)
}

// everyBuyer is a load of two clients for each of a seller's first buyers.
var everyBuyer = []string{"prepaid", "team", "metered", "prepaid", "team", "metered"}

// awaitServed waits until n more requests are served.
func (l *shopping) awaitServed(n int) {
	l.t.Helper()
	enough := l.count(http.StatusOK) + n
	testenv.Eventually(l.t, fmt.Sprint(n, " more requests are served"), func() bool { return l.count(http.StatusOK) >= enough })
}

func (l *shopping) count(status int) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.counts[status]
}

// stop lets the requests in flight finish.
func (l *shopping) stop() tally {
	l.cancel()
	l.clients.Wait()
	return l.counts
}

// expectOnly stops the load, and fails on any other status.
func (l *shopping) expectOnly(who string, statuses ...int) {
	l.t.Helper()
	for status, n := range l.stop() {
		if !slices.Contains(statuses, status) {
			l.t.Errorf("%s got status %d, %d times", who, status, n)
		}
	}
}
