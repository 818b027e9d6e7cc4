package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/money"
	"github.com/plangate/plangate/internal/testing/testenv"
)

// These tests hold the books on the admin API, where a worker decides and settles for itself.

// job is a call that a worker has been allowed.
type job struct {
	buyer       *buyer
	tag, ticket string
}

// startJob asks a replica for a call to the model, and enters it in the witness's book at what it will cost.
func (b *buyer) startJob(replica *testenv.Plangate, cost int) job {
	s := b.seller
	tag, _ := b.next()
	request := fmt.Sprintf(`{"key": %q, "method": "POST", "path": %q, "headers": ["content-type:application/json"], "body": %q}`, b.Key, chatPath, chatBody(tag, false))
	var answer struct {
		Allowed bool
		Ticket  string
		Headers map[string]string
	}
	testenv.Eventually(s.t, "a job is allowed", func() bool {
		r := s.adminOf(replica).postJSON("/v1/check", request)
		return json.Unmarshal([]byte(r.body), &answer) == nil && answer.Allowed
	})
	s.model.arrive(b.account)
	s.model.change(tag, func(c *witnessedCall) { *c = witnessedCall{account: b.account, cost: cost} })
	b.note(tag, reply{status: http.StatusOK, header: http.Header{"X-Plangate-Call": {answer.Headers["x-plangate-call"]}}})
	return job{b, tag, answer.Ticket}
}

func (j job) settle() {
	s := j.buyer.seller
	s.post("/v1/settle", fmt.Sprintf(`{"ticket": %q, "amount": %q}`, j.ticket, money.Format(int64(s.model.book()[j.tag].cost))))
}

func testTicketsOutliveFaults(t *testing.T, config setup) {
	s := openSeller(t, config)
	startJobs := func() (jobs []job) {
		for i, account := range everyBuyer {
			jobs = append(jobs, s.buyers[account].startJob(s.replicas[i%2], 7001+i))
		}
		return jobs
	}
	var all []job
	for _, fault := range []func(){
		func() {},
		func() { s.redisServer.Do(t, "flushall") },
		func() { s.redisServer.Kill(); s.redisServer.Restart(t) },
		func() { s.replicas[1].Kill(); s.replicas[1].Restart(t) },
	} {
		jobs := startJobs()
		// The snapshot has these jobs' reserves, and will bring them back after they are settled.
		s.redisServer.Do(t, "save")
		for _, j := range jobs[:2] {
			j.settle()
		}
		s.operate("calls")
		fault()
		// A worker sends again what it is unsure of, to any replica.
		all = append(all, jobs...)
		for _, j := range all {
			j.settle()
			j.settle()
		}
		s.expectAgreement()
	}
}

func testChangesReachEveryReplica(t *testing.T, config setup) {
	s := openSeller(t, config)
	load := s.startShopping(everyBuyer...)
	b := s.newBuyer("acme", "small")
	for _, change := range []struct {
		command string
		status  int
	}{
		{"accounts suspend acme --reason unpaid", http.StatusPaymentRequired},
		{"accounts resume acme", http.StatusOK},
		{`keys edit ` + b.ID + ` --allow {"paths":["/other"]}`, http.StatusForbidden},
		{"keys revoke " + b.ID, http.StatusUnauthorized},
	} {
		s.operate(change.command)
		s.within(time.Second, change.command+" is in force", func() error { return b.wouldGet(change.status) })
	}
	load.expectOnly("a buyer with credit", http.StatusOK, http.StatusServiceUnavailable)
}

func TestGuessedKeysCostTheBooksFewQueries(t *testing.T) {
	t.Parallel()
	s := openSeller(t, setup{door: "extproc", books: postgresBooks})
	s.postgres.Exec(t, "ALTER SYSTEM SET log_statement = 'all'")
	s.postgres.Exec(t, "SELECT pg_reload_conf()")
	// A query for a key has its digest as a parameter.
	lookups := func() int { return strings.Count(s.postgres.Output(), "FROM keys") }
	testenv.Eventually(t, "a new key's lookup is in the log", func() bool {
		s.newBuyer(s.numbered("new"), "small")
		return lookups() > 0
	})

	const guesses = 2000
	before, began := lookups(), time.Now()
	for i := range guesses {
		s.key(fmt.Sprintf("pgk_%026d", i)).until("/", hasStatus(http.StatusUnauthorized))
	}
	between(t, "lookups", lookups()-before, 0, 110+int(20*time.Since(began).Seconds()))
	s.useUp(s.newStranger("latest", "small").browse, http.StatusOK)
}
