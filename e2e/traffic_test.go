package e2e

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
)

// quota is never spent in a test.
const quota = 100_000_000

// meteredPolicy counts each of the accounts a to h, whose keys are key-a to key-h.
func meteredPolicy(more ...string) string {
	policy := fmt.Sprintf("namespace: t\nplans: {big: {limits: %d/day}, small: {limits: 50/day}}\nkeys:\n  static:\n    - {key: key-small, plan: small}\n", quota)
	for _, account := range meteredAccounts {
		policy += fmt.Sprintf("    - {key: key-%s, account: %[1]s, plan: big}\n", account)
	}
	return policy + strings.Join(more, "\n") + "\n"
}

var meteredAccounts = strings.Split("abcdefgh", "")

func recordOf(account string) string { return "t:{a:" + account + "}" }

// charged is how much of its quota a client had used, before the request that asks.
func (c client) charged() int {
	c.t.Helper()
	return quota - 1 - c.until("/", func(r reply) bool { return r.status == 200 && r.remaining() >= 0 }).remaining()
}

type exchange struct {
	reply
	began, ended time.Time
}

// traffic is some clients that each repeat a request, with a short pause.
type traffic struct {
	t       *testing.T
	cancel  context.CancelFunc
	workers sync.WaitGroup
	mu      sync.Mutex
	log     []exchange
}

func (c client) traffic(line string, workers int) *traffic {
	ctx, cancel := context.WithCancel(c.ctx)
	f := &traffic{t: c.t, cancel: cancel}
	for range workers {
		f.workers.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
				began := time.Now()
				x := exchange{c.do(line), began, time.Now()}
				f.mu.Lock()
				f.log = append(f.log, x)
				f.mu.Unlock()
			}
		})
	}
	c.t.Cleanup(func() { f.stop() })
	return f
}

// await waits for n more replies with a status.
func (f *traffic) await(n, status int) {
	f.t.Helper()
	before := f.tally()[status]
	testenv.Eventually(f.t, fmt.Sprintf("%d more requests get %d", n, status), func() bool { return f.tally()[status] >= before+n })
}

func (f *traffic) tally() tally {
	f.mu.Lock()
	defer f.mu.Unlock()
	counts := tally{}
	for _, x := range f.log {
		counts[x.status]++
	}
	return counts
}

// stop lets the requests in flight finish.
func (f *traffic) stop() tally {
	f.cancel()
	f.workers.Wait()
	return f.tally()
}

// expectAllAdmitted stops the traffic, and returns how many requests it made.
func (f *traffic) expectAllAdmitted() int {
	f.t.Helper()
	counts := f.stop()
	if len(counts) != 1 || counts[200] == 0 {
		f.t.Errorf("statuses %v, want only 200", counts)
	}
	return counts[200]
}

func awaitLog(t *testing.T, p *testenv.Plangate, text string) {
	t.Helper()
	testenv.Eventually(t, "the log says "+text, func() bool { return strings.Contains(p.Output(), text) })
}

func awaitReadyz(t *testing.T, p *testenv.Plangate, status int) {
	t.Helper()
	testenv.Eventually(t, fmt.Sprint("/readyz answers ", status), func() bool {
		got, _ := testenv.Get("http://" + p.Admin + "/readyz")
		return got == status
	})
}

// numberAfter is -1 if no line starts with the label.
func numberAfter(label, text string) int {
	match := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(label) + `\s+([0-9.e+]+)`).FindStringSubmatch(text)
	if match == nil {
		return -1
	}
	n, _ := strconv.ParseFloat(match[1], 64)
	return int(n)
}

func seriesValue(p *testenv.Plangate, series string) int {
	_, page := testenv.Get("http://" + p.Admin + "/metrics")
	return numberAfter(series, page)
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// replaceFile changes a file in one step.
func replaceFile(t *testing.T, path, content string) {
	t.Helper()
	noError(t, os.WriteFile(path+".new", []byte(content), 0o600))
	noError(t, os.Rename(path+".new", path))
}

// relayedCluster is a cluster whose nodes send their clients through relays.
func relayedCluster(t *testing.T) (nodes testenv.Cluster, relays []*testenv.Relay) {
	nodes = testenv.StartCluster(t)
	for _, node := range nodes {
		relay := testenv.StartRelay(t, node.Address)
		_, port, _ := strings.Cut(relay.Address, ":")
		node.Do(t, "config", "set", "cluster-announce-port", port)
		relays = append(relays, relay)
	}
	for _, node := range nodes {
		for _, relay := range relays {
			testenv.Eventually(t, "the relay is announced", func() bool {
				return strings.Contains(node.Client.ClusterNodes(t.Context()).Val(), relay.Address+"@")
			})
		}
	}
	return nodes, relays
}
