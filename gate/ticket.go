package gate

import (
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
)

// ErrBadTicket says that a text is not a ticket that a gate wrote.
var ErrBadTicket = errors.New("not a valid ticket")

const ticketVersion = 1

// ticket holds all that settling takes, so that any replica can do it, whatever
// its policy is by then. It has no secret, and clients never see it.
type ticket struct {
	Version int    `json:"v"`
	ID      uint64 `json:"id,string"`
	// Local says that the holds are in the memory of the replica that wrote the ticket.
	Local bool         `json:"local,omitempty"`
	Held  []heldCharge `json:"held"`
}

type heldCharge struct {
	Record  string      `json:"record"`
	Class   store.Class `json:"class,omitempty"`
	Reserve int64       `json:"reserve,omitempty"`
	// Report is nil where only a concurrency slot is held.
	Report *plans.Report `json:"report,omitempty"`
	Limits []heldLimit   `json:"limits,omitempty"`
}

type heldLimit struct {
	Count   int64             `json:"count"`
	Seconds int32             `json:"seconds"`
	Window  store.Window      `json:"window,omitempty"`
	Burst   int64             `json:"burst,omitempty"`
	Zone    string            `json:"zone,omitempty"`
	Renews  store.Anniversary `json:"renews,omitzero"`
	Shadow  bool              `json:"shadow,omitempty"`
}

// ticket is "" if the request holds nothing.
func (e *evaluation) ticket(id uint64) string {
	var held []heldCharge
	for i := range e.decision.charges {
		charge := &e.decision.charges[i]
		if !charge.Hold {
			continue
		}
		h := heldCharge{Record: charge.Record.Name, Class: charge.Record.Class, Reserve: charge.Cost}
		if rule := e.origins[i]; rule != nil {
			h.Report = rule.Report
		} else if charge.Cost > 0 {
			h.Report = e.plan.Report
		}
		for j, l := range charge.Terms.Limits {
			// A shadow limit that had no room was not charged, so it is not settled.
			if h.Report != nil && e.decision.standings[i].Limits[j].Wait == 0 {
				h.Limits = append(h.Limits, holdLimit(&l))
			}
		}
		if len(h.Limits) > 0 && len(h.Report.Sources) > 0 {
			_, isJSON := plans.ResponseJSON.Name(h.Report.Sources[0])
			e.decision.ReadsBody = e.decision.ReadsBody || isJSON
			e.decision.sources = append(e.decision.sources, h.Report.Sources...)
		}
		held = append(held, h)
	}
	if day := e.history; day != nil && day.Hold {
		held = append(held, heldCharge{day.Record.Name, day.Record.Class, day.Cost, e.plan.Report, []heldLimit{holdLimit(&day.Terms.Limits[0])}})
	}
	if held == nil {
		return ""
	}
	text, _ := json.Marshal(ticket{ticketVersion, id, e.decision.Degraded, held}) // Strings and numbers always marshal.
	return string(text)
}

func holdLimit(l *store.Limit) heldLimit {
	held := heldLimit{Count: l.Count, Seconds: int32(l.Period / time.Second), Window: l.Window, Burst: l.Burst, Renews: l.Renews, Shadow: l.Shadow}
	if l.Zone != nil {
		held.Zone = l.Zone.String()
	}
	return held
}

// parseTicket returns the transaction that settles a ticket, with each charge's cost.
func parseTicket(text string, cost func(*heldCharge) int64) (txn store.Txn, local bool, err error) {
	var t ticket
	if json.Unmarshal([]byte(text), &t) != nil || t.Version != ticketVersion || len(t.Held) == 0 || len(t.Held) > store.MaxCharges {
		return store.Txn{}, false, ErrBadTicket
	}
	txn.Ticket = t.ID
	for i := range t.Held {
		h := &t.Held[i]
		terms, ok := h.terms()
		if !ok || slices.ContainsFunc(t.Held[:i], func(other heldCharge) bool { return other.Record == h.Record }) {
			return store.Txn{}, false, ErrBadTicket
		}
		txn.Charges = append(txn.Charges, store.Charge{Record: store.Key{Name: h.Record, Class: h.Class}, Terms: terms, Cost: cost(h)})
	}
	return txn, t.Local, nil
}

func (h *heldCharge) terms() (*store.Terms, bool) {
	if h.Record == "" || h.Class > store.Pinned || h.Reserve < 0 || h.Reserve > store.MaxCount+1 || len(h.Limits) > store.MaxLimits {
		return nil, false
	}
	terms := &store.Terms{}
	for _, l := range h.Limits {
		limit := store.Limit{Count: l.Count, Period: time.Duration(l.Seconds) * time.Second, Window: l.Window, Burst: l.Burst, Renews: l.Renews, Shadow: l.Shadow}
		var err error
		if l.Zone != "" {
			limit.Zone, err = plans.LoadZone(l.Zone)
		}
		if err != nil || limit.Validate() != nil {
			return nil, false
		}
		terms.Limits = append(terms.Limits, limit)
	}
	return terms, true
}
