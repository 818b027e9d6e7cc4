package e2e

import (
	"net/http"
	"testing"
)

// faultTest holds the books against the API's own, with two replicas under load.
type faultTest struct {
	name string
	run  func(*testing.T, setup)
	// books are those that make test runs it on, behind ext_proc. An extra test runs it on the other kind.
	books string
	// otherDoors are those whose way differs here. An extra test runs it on them.
	otherDoors []string
}

// fileBooks is the default of setup.books, by name.
const fileBooks = ""

var faultTests = []faultTest{
	{"no fault", testNoFault, postgresBooks, andModule("extauthz")},
	{"Redis is emptied", testRedisIsEmptied, fileBooks, andModule("extauthz")},
	{"Redis restarts from a snapshot", testRedisRestartsFromASnapshot, fileBooks, nil},
	{"Redis fails over to a lagging standby", testRedisFailsOver, postgresBooks, []string{"extauthz"}},
	{"Redis goes back while the books are down", testRedisGoesBackWhileTheBooksAreDown, postgresBooks, nil},
	{"the books are down", testTheBooksAreDown, postgresBooks, []string{"extauthz"}},
	{"a replica stops while the books are down", testAStopWhileTheBooksAreDown, fileBooks, nil},
	{"a replica stops while Redis is down", testAStopWhileRedisIsDown, fileBooks, nil},
	{"a replica is killed", testAReplicaIsKilled, postgresBooks, andModule("extauthz")},
	{"Envoy is killed", testEnvoyIsKilled, fileBooks, []string{"extauthz"}},
	{"on_store_error allow", admittingUnder("allow"), postgresBooks, andModule("extauthz")},
	{"on_store_error local", admittingUnder("local"), fileBooks, []string{"extauthz"}},
	{"tickets outlive their replica and Redis", testTicketsOutliveFaults, fileBooks, nil},
	{"changes reach every replica", testChangesReachEveryReplica, postgresBooks, nil},
}

func (f faultTest) runOn(t *testing.T, door, books string) {
	kind := "sqlite"
	if books == postgresBooks {
		kind = "postgres"
	}
	t.Run(f.name+"/"+door+"/"+kind, func(t *testing.T) {
		t.Parallel()
		f.run(t, setup{door: door, books: books})
	})
}

func TestTheBooksHold(t *testing.T) {
	for _, test := range faultTests {
		test.runOn(t, "extproc", test.books)
	}
}

func testNoFault(t *testing.T, config setup) {
	s := openSeller(t, config)
	load := s.startShopping(everyBuyer...)
	for range 4 {
		load.awaitServed(50)
		s.buyers["prepaid"].pay(1_234_567)
	}
	s.payAgain()
	load.expectOnly("a buyer", http.StatusOK, http.StatusServiceUnavailable)
	s.expectAgreement()
}
