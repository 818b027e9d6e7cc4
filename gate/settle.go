package gate

import (
	"context"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/plangate/plangate/store"
)

// Response is how an admitted request ended.
type Response struct {
	// Status is 0 if the request ended before it had one.
	Status int
	// Aborted says that the response was cut short, so its amounts may be too low.
	Aborted bool
	// Amounts are the response's headers and JSON fields that rules charge by.
	Amounts []Attribute
	// Amount, if set, stands for all of those.
	Amount *int64
}

// Settle frees a ticket's slots and makes its final charges. It reports whether
// that was still to do: any replica can settle a ticket, at most once. It runs to
// its end even if ctx is cancelled.
func (g *Gate) Settle(ctx context.Context, ticket string, response Response) (bool, error) {
	return g.settle(ctx, ticket, response.cost)
}

// release settles at no cost a ticket whose request never reached the API.
func (g *Gate) release(ctx context.Context, ticket string) {
	_, err := g.settle(ctx, ticket, func(*heldCharge) int64 { return 0 })
	if err != nil {
		g.options.Failed(err)
	}
}

func (g *Gate) settle(ctx context.Context, ticket string, cost func(*heldCharge) int64) (bool, error) {
	txn, local, err := parseTicket(ticket, cost)
	if err != nil {
		return false, err
	}
	if local {
		return g.local.Settle(ctx, txn)
	}
	return g.store.Settle(context.WithoutCancel(ctx), txn)
}

// cost is what a held charge comes to.
func (r Response) cost(h *heldCharge) int64 {
	if r.Aborted {
		r.Aborted = false
		return max(r.cost(h), h.Reserve)
	}
	switch {
	case h.Report == nil || r.Status == 0:
		return h.Reserve
	case !h.Report.Charges(r.Status):
		return 0
	case len(h.Report.Sources) == 0:
		return max(h.Reserve, 1)
	case r.Amount != nil:
		return min(max(*r.Amount, 0), store.MaxCount)
	}
	var sum float64
	found, garbled := false, false
	for _, source := range h.Report.Sources {
		if text, present := attribute(r.Amounts, source); present {
			amount, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
			if err == nil && amount >= 0 && !math.IsInf(amount, 0) {
				sum, found = sum+amount, true
			} else {
				garbled = true
			}
		}
	}
	total := int64(min(math.Ceil(sum), store.MaxCount))
	listed := slices.ContainsFunc(h.Report.Statuses, func(status string) bool { return !strings.HasPrefix(status, "!") })
	if refundable := r.Status >= http.StatusBadRequest && !listed; (garbled || !found) && !refundable {
		return max(total, h.Reserve)
	}
	return total
}
