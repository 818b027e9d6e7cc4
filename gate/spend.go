package gate

import (
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
)

// spend makes the one call to the store.
func (e *evaluation) spend() {
	d, g := &e.decision, e.gate
	txn := store.Txn{Charges: d.charges, Ticket: rand.Uint64(), Peek: e.request.Peek}
	if e.history != nil {
		txn.Charges = append(txn.Charges, *e.history)
	}
	if len(txn.Charges) == 0 {
		d.Reason = Admitted
		return
	}
	outcome, err := g.store.Decide(e.ctx, txn)
	if err != nil && e.ctx.Err() == nil && e.policy.OnStoreError != plans.Deny {
		if d.Degraded, d.Err = true, err; e.policy.OnStoreError == plans.Allow {
			d.Reason = Admitted
			return
		}
		outcome, err = g.local.Decide(e.ctx, txn)
	}
	if err != nil {
		e.refuseUncounted(err)
		return
	}
	if e.policy.History != nil {
		g.skew.Store(int64(time.Until(outcome.Now)))
	}
	outcome.Standings = outcome.Standings[:len(d.charges)]
	if e.answer(outcome); !d.Allowed() || txn.Peek {
		return
	}
	if d.Ticket = e.ticket(txn.Ticket); d.Ticket != "" && e.ctx.Err() != nil {
		// The sender has gone, so the API is not called and nobody will settle.
		if _, err := g.settle(e.ctx, d.Ticket, func(*heldCharge) int64 { return 0 }); err != nil {
			g.options.Failed(err)
		}
		d.Ticket, d.Err = "", e.ctx.Err()
		e.refuse(Unavailable, http.StatusServiceUnavailable, "The request was cancelled.")
	}
}

func (e *evaluation) refuseUncounted(err error) {
	e.decision.Err = err
	e.refuse(Unavailable, http.StatusServiceUnavailable, "The rate limiter cannot reach its store.")
}
