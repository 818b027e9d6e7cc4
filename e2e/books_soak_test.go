//go:build extra

package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
)

// TestExtraSoakOfTheBooks has one seller go through the faults that lose data, in a random order.
func TestExtraSoakOfTheBooks(t *testing.T) {
	for name, books := range map[string]string{"postgres": postgresBooks, "sqlite": fileBooks} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pair := startRedisPair(t)
			s := &booksSoak{
				seller: openSeller(t, setup{door: "extproc", store: pair.url, books: books}),
				redis:  pair, random: rand.New(rand.NewPCG(*soakSeed, uint64(len(name)))),
			}
			s.run()
		})
	}
}

type booksSoak struct {
	*seller
	redis  *redisPair
	random *rand.Rand
}

func (s *booksSoak) faults() map[string]func() {
	t, pair := s.t, s.redis
	return map[string]func(){
		"empty Redis": func() { s.outliveLoss(func() {}, func() { pair.primary.Do(t, "flushall") }) },
		"restart Redis from a snapshot": func() {
			s.outliveLoss(func() { pair.primary.Do(t, "save") }, pair.restartPrimary)
			pair.awaitStandby()
		},
		"fail over to a lagging standby": func() {
			s.outliveLoss(pair.holdBackStandby, pair.failOver)
			pair.standby.Restart(t)
			pair.awaitStandby()
		},
		"take the books down": func() { s.outliveOutage(anyOf(s.random, s.booksOutages()), min(*soakFor/5, time.Minute)) },
		"kill a replica": func() {
			s.underLoad(func() {
				victim := anyOf(s.random, s.replicas)
				s.killReplica(victim)
				victim.Restart(t)
			})
		},
		"kill Envoy": func() {
			s.underLoad(func() {
				s.mayBeLost = true
				s.proxy.Kill()
			})
			s.envoys[0], s.proxy = s.startEnvoy(s.door)
		},
		"stop a replica while the books are down": func() {
			s.underLoad(func() {
				end := anyOf(s.random, s.booksOutages())()
				leaving := anyOf(s.random, s.replicas)
				equal(t, "the exit status", leaving.Stop(), 0)
				end()
				leaving.Restart(t)
			})
		},
	}
}

func (s *booksSoak) underLoad(fault func()) {
	load := s.startShopping(everyBuyer...)
	load.awaitServed(20 + s.random.IntN(200))
	fault()
	load.stop()
}

// run goes through all faults before it repeats one, and audits after each.
func (s *booksSoak) run() {
	faults, done := s.faults(), map[string]int{}
	var due []string
	for end := time.Now().Add(*soakFor); time.Now().Before(end) && !s.t.Failed(); due = due[1:] {
		if len(due) == 0 {
			due = slices.Sorted(maps.Keys(faults))
			s.random.Shuffle(len(due), func(i, j int) { due[i], due[j] = due[j], due[i] })
		}
		s.t.Log(due[0])
		faults[due[0]]()
		done[due[0]]++
		for _, account := range everyBuyer {
			s.useUp(s.buyers[account].browse, http.StatusOK)
		}
		s.expectAgreement()
	}
	s.t.Logf("%d calls and %d payments; faults: %s", len(s.model.book()), len(s.payments), strings.TrimPrefix(fmt.Sprint(done), "map"))
}

// restartPrimary makes Sentinel wait for it, so that a slow start brings no failover.
func (p *redisPair) restartPrimary() {
	p.sentinel.Signal(syscall.SIGSTOP)
	defer p.sentinel.Signal(syscall.SIGCONT)
	p.primary.Kill()
	p.primary.Restart(p.t)
}

// awaitStandby waits until the standby copies the primary again.
func (p *redisPair) awaitStandby() {
	p.primary.Do(p.t, "config", "set", "repl-diskless-sync-delay", "0")
	testenv.Eventually(p.t, "the standby is in step", func() bool {
		p.standby.Client.Do(p.t.Context(), "replicaof", "127.0.0.1", p.primary.Port())
		return p.standby.Says(p.t, "master_link_status:up")
	})
}
