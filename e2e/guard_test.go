package e2e

import (
	"bufio"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
)

// These tests hold what Envoy's config does about a replica that does not answer.

func TestARequestThatNoReplicaTakesUpIsRefused(t *testing.T) {
	t.Parallel()
	// Only the ext_proc filter's calls go to the API's cluster, which speaks no gRPC.
	misdirect := func(config string) string {
		before, after, _ := strings.Cut(config, "ExternalProcessor")
		return before + "ExternalProcessor" + strings.Replace(after, `cluster_name: "plangate"`, `cluster_name: "api"`, 1)
	}
	policy := "usage_path: /usage\n" + anonymous(roomyPlan) +
		"rules: {name: tokens, match: {path: /chat}, limits: 10000/day, charge: {response_json: tokens, reserve: 500}}"
	onDoors(t, doors, setup{policy: policy, editEnvoy: misdirect}, func(t *testing.T, s *stack) {
		for _, c := range []client{s.client, s.with("x-plangate-pending", ""), s.with("connection", "x-plangate-pending")} {
			equal(t, "the answer", c.expect("/chat", 503).body, "plangate did not answer\n")
		}
		if s.door != "extproc" {
			lacks(t, s.with("x-plangate-pending", "forged").expect("/", 200).body, "x-plangate-pending")
			anybody := customer{shop: shop{client: s.client, inFlight: s.unsettled}}
			testenv.Eventually(t, "the reserves are refunded", func() bool { return anybody.used("tokens") == 0 })
		}
	})
}

func TestAFrozenReplicaHoldsUpNoResponse(t *testing.T) {
	policy := customerPolicy("{unlimited: true}", "rules: {name: tokens, limits: 100000/h, charge: {response_json: usage.total_tokens}}")
	forDoors(t, doors, func(t *testing.T, door string) {
		// The answer never ends, so only the loss of the replica's connection can set it going again.
		s := ownEnvoy{route: "timeout: 0s"}.start(t, door, policy, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("content-type", "text/event-stream")
			for i := 0; r.Context().Err() == nil; i++ {
				_, _ = fmt.Fprintln(w, "data:", i)
				w.(http.Flusher).Flush()
				time.Sleep(50 * time.Millisecond)
			}
		}))
		c := s.newCustomer()
		response, err := c.open(c.ctx, "/", "{}")
		noError(t, err)
		defer response.Body.Close()
		replica := s.stack.replicas[0]
		replica.Signal(syscall.SIGSTOP)
		defer replica.Signal(syscall.SIGCONT)

		began := time.Now()
		lines := bufio.NewScanner(response.Body)
		for i := range 40 {
			lines.Scan()
			equal(t, "a line", lines.Text(), fmt.Sprint("data: ", i))
		}
		t.Log("the response went on after", time.Since(began))
		c.expectPost("/", "{}", 503)
	})
}
