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

// held is what an admitted request must settle when its response has ended.
type held struct {
	// ticket is "" if the request holds nothing.
	ticket string
	// sources are the amounts that settling reads.
	sources []plans.Fact
	// readsBody says that one of them is in the response's JSON.
	readsBody bool
}

func newHeld(a *assessment, id uint64, spent receipt) held {
	var result held
	var charges []heldCharge
	for i := range a.bill.charges {
		charge := &a.bill.charges[i]
		if !charge.Holds() {
			continue
		}
		h := heldCharge{Record: charge.Record.Name, Class: charge.Record.Class, Reserve: charge.Cost, Report: a.bill.items[i].report}
		for j, limit := range charge.Terms.Limits {
			// A shadow limit that had no room was not charged, so it is not settled.
			if h.Report != nil && spent.Standings[i].Limits[j].Wait == 0 {
				h.Limits = append(h.Limits, holdLimit(&limit))
			}
		}
		if len(h.Limits) > 0 && len(h.Report.Sources) > 0 {
			_, isJSON := plans.ResponseJSON.Name(h.Report.Sources[0])
			result.readsBody = result.readsBody || isJSON
			result.sources = append(result.sources, h.Report.Sources...)
		}
		charges = append(charges, h)
	}
	if day := a.bill.day; day != nil && day.Hold {
		limits := []heldLimit{holdLimit(&day.Terms.Limits[0])}
		charges = append(charges, heldCharge{day.Record.Name, day.Record.Class, day.Cost, a.caller.plan.Report, limits})
	}
	if charges == nil {
		return held{}
	}
	text, _ := json.Marshal(ticket{ticketVersion, id, spent.storeErr != nil, charges}) // Strings and numbers always marshal.
	result.ticket = string(text)
	return result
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
