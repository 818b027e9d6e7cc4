package e2e

import (
	"fmt"
	"testing"
)

func TestOneGuesserBehindABalancerLocksNoCustomerOut(t *testing.T) {
	t.Parallel()
	source := startBilling(t, "pro")
	policy := "plans: {pro: {limits: 9000/h}}\nkeys: {static: {key: k, plan: pro, account: globex}, lookup: {budget: 2/h, " + source.settings() + "}}"
	onEveryDoor(t, setup{policy: policy}, func(t *testing.T, s *stack) {
		guess := func(c client, name string, statuses ...int) {
			t.Helper()
			for i, status := range statuses {
				c.key(fmt.Sprint("guess-", name, i)).expect("/", status)
			}
		}
		guess(s.forwardedFor("203.0.113.9"), "named", 401, 401, 429)
		guess(s.forwardedFor("198.51.100.1, 203.0.113.9"), "prefixed", 429)
		s.forwardedFor("203.0.113.10").key("good-1").expect("/", 200)

		source.asked.Store(0)
		for i := range 120 {
			s.forwardedFor(fmt.Sprint("192.0.2.", i)).key(fmt.Sprint("forged-", i)).do("/")
		}
		equal(t, "lookups for forged clients, after the two above", source.asked.Load(), 98)

		namesNobody := s.from("127.0.0.2")
		namesNobody.key("good-1").expect("/", 200)
		guess(namesNobody, "alone", 401, 401, 429)
	})
}
