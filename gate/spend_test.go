package gate

import (
	"context"
	"fmt"
	"testing"
)

func TestARequestWhoseSenderHasGoneCostsNothing(t *testing.T) {
	r := newRig(t, open+`rules:
  - {name: fee, limits: 5.00/month, charge: 0.25}
  - {name: tokens, limits: 1000/day, charge: {response_header: x-tokens, reserve: 100}}`)
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	equal(t, r.Decide(gone, request("GET /")).Status, 503)
	var used []int64
	for _, limit := range r.expect(request("GET /"), 200).Limits() {
		used = append(used, limit.Used)
	}
	equal(t, fmt.Sprint(used), "[250000 100]")
}
