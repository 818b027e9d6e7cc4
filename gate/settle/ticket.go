package settle

import (
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/plangate/plangate/gate/internal/bill"
	"github.com/plangate/plangate/gate/internal/quote"
	"github.com/plangate/plangate/internal/timetext"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// ErrBadTicket says that a text is not a ticket that a gate wrote.
var ErrBadTicket = errors.New("not a valid ticket")

// A replica refuses a ticket of a version above its own, and ignores fields that
// it does not know. So a ticket has the lowest version that settles it rightly.
const (
	firstTicketVersion = 1
	// billingTicketVersion adds LLM charges, credit, overage and events.
	billingTicketVersion = 2
	// quoteTicketVersion has a quote in place of a call and its price.
	quoteTicketVersion = 3
)

// ticket holds all that settling takes, so that any replica can do it, whatever
// its policy is by then. It has no secret, and clients never see it.
type ticket struct {
	Version int    `json:"v"`
	ID      uint64 `json:"id,string"`
	// Local says that the holds are in the memory of the replica that wrote the ticket.
	Local bool         `json:"local,omitempty"`
	Held  []heldCharge `json:"held"`
	// Followed says that the holds have short leases, which a follower must renew.
	Followed bool `json:"followed,omitempty"`
	// Quote is set where the gate read the request as a call to a language model.
	Quote *quote.Quote `json:"quote,omitempty"`
}

type heldCharge struct {
	Record  string      `json:"record"`
	Class   store.Class `json:"class,omitempty"`
	Reserve int64       `json:"reserve,omitempty"`
	// Report is nil where only a concurrency slot is held.
	Report *parsed.Report `json:"report,omitempty"`
	Limits []heldLimit    `json:"limits,omitempty"`

	// Rule is "" for a plan's charge, and for one that only keeps history.
	Rule string `json:"rule,omitempty"`
	// Slot says that the charge counts against a concurrency limit.
	Slot bool `json:"slot,omitempty"`
	// Unclaimed says that the store refunds the reserve unless a follower claims it.
	Unclaimed bool        `json:"unclaimed,omitempty"`
	Share     quote.Share `json:"share,omitzero"`
	Credit    heldKey     `json:"credit,omitzero"`
	Daily     heldDaily   `json:"daily,omitzero"`
	Notify    *heldNotify `json:"notify,omitempty"`
}

type heldKey struct {
	Name  string      `json:"name"`
	Class store.Class `json:"class,omitempty"`
}

type heldDaily struct {
	Record  heldKey `json:"record"`
	Seconds int32   `json:"seconds"`
	Model   string  `json:"model,omitempty"`
}

type heldNotify struct {
	At []int `json:"at,omitempty"`
}

type heldLimit struct {
	Count   int64             `json:"count"`
	Seconds int32             `json:"seconds"`
	Window  store.Window      `json:"window,omitempty"`
	Burst   int64             `json:"burst,omitempty"`
	Zone    string            `json:"zone,omitempty"`
	Renews  store.Anniversary `json:"renews,omitzero"`
	Shadow  bool              `json:"shadow,omitempty"`
	Beyond  store.Beyond      `json:"beyond,omitempty"`
	Cap     int64             `json:"cap,omitempty"`
	// Name is kept only where an event may need it.
	Name string `json:"name,omitempty"`
}

// NewTicket describes what an admitted request holds, or returns "" if that is
// nothing. local says that the holds are in the replica's own memory.
func NewTicket(id uint64, b *bill.Bill, standings []store.Standing, local bool) string {
	var charges []heldCharge
	for i := range b.Charges {
		charge := &b.Charges[i]
		if charge.Holds() {
			charges = append(charges, newHeldCharge(charge, b.Items[i], standings[i].Limits))
		}
	}
	for i := range b.Days {
		day := &b.Days[i]
		if day.Charge.Hold {
			charges = append(charges, newHeldCharge(&day.Charge, day.Item, nil))
		}
	}
	if len(charges) == 0 {
		return ""
	}
	t := ticket{ID: id, Local: local, Followed: b.Followed, Held: charges, Quote: b.Quote}
	return t.encode()
}

// newHeldCharge describes a charge that holds. usage has the state of its limits, if known.
func newHeldCharge(charge *store.Charge, purpose bill.Item, usage []store.Usage) heldCharge {
	h := heldCharge{Record: charge.Record.Name, Class: charge.Record.Class, Slot: charge.Terms.Concurrent > 0}
	if purpose.Report == nil {
		return h
	}
	h.Reserve = charge.Cost
	h.Report = purpose.Report
	h.Share = purpose.Share
	h.Unclaimed = charge.RefundUnclaimed
	h.Credit = heldKey(charge.Credit)
	h.Daily = heldDaily{heldKey(charge.Daily.Record), int32(charge.Daily.Keep / time.Second), charge.Daily.Model}
	h.Notify = (*heldNotify)(charge.Notify)
	if purpose.Rule != nil {
		h.Rule = purpose.Rule.Name
	}
	for i := range charge.Terms.Limits {
		// A shadow limit that had no room was not charged, so it is not settled.
		if i >= len(usage) || usage[i].Wait == 0 {
			h.Limits = append(h.Limits, newHeldLimit(&charge.Terms.Limits[i], charge.Notify != nil))
		}
	}
	return h
}

func newHeldLimit(l *store.Limit, named bool) heldLimit {
	held := heldLimit{
		Count:   l.Count,
		Seconds: int32(l.Period / time.Second),
		Window:  l.Window,
		Burst:   l.Burst,
		Renews:  l.Renews,
		Shadow:  l.Shadow,
		Beyond:  l.Beyond,
		Cap:     l.Cap,
	}
	if l.Zone != nil {
		held.Zone = l.Zone.String()
	}
	if named {
		held.Name = l.Name
	}
	return held
}

// encode sets the ticket's version, and returns its text.
func (t *ticket) encode() string {
	t.Version = firstTicketVersion
	for i := range t.Held {
		h := &t.Held[i]
		goesBeyond := slices.ContainsFunc(h.Limits, func(l heldLimit) bool { return l.Beyond != store.BeyondRefuse })
		if h.chargesLLM() || goesBeyond || h.Notify != nil {
			t.Version = billingTicketVersion
		}
	}
	if t.Quote != nil {
		t.Version = quoteTicketVersion
	}
	text, _ := json.Marshal(t) // Strings and numbers always marshal.
	return string(text)
}

// parseTicket also returns the ticket's holds as a transaction, with no costs.
func parseTicket(text string) (*ticket, store.Txn, error) {
	t := &ticket{}
	err := json.Unmarshal([]byte(text), t)
	if err != nil || !t.isValid() {
		return nil, store.Txn{}, ErrBadTicket
	}
	if t.Version == billingTicketVersion {
		t.readVersion2Call(text)
	}
	txn := store.Txn{Ticket: t.ID, Charges: make([]store.Charge, len(t.Held))}
	for i := range t.Held {
		txn.Charges[i], err = t.Held[i].charge()
		if err != nil {
			return nil, store.Txn{}, ErrBadTicket
		}
	}
	return t, txn, nil
}

// isValid checks what a store takes on trust, as the admin API accepts any text for a ticket.
func (t *ticket) isValid() bool {
	if t.Version < firstTicketVersion || t.Version > quoteTicketVersion {
		return false
	}
	if len(t.Held) == 0 || len(t.Held) > store.MaxCharges {
		return false
	}
	for i := range t.Held {
		h := &t.Held[i]
		isRepeat := slices.ContainsFunc(t.Held[:i], func(other heldCharge) bool { return other.Record == h.Record })
		if isRepeat || !h.isValid() {
			return false
		}
	}
	return t.Quote == nil || t.Quote.IsValid()
}

func (h *heldCharge) isValid() bool {
	switch {
	case h.Record == "", max(h.Class, h.Credit.Class, h.Daily.Record.Class) > store.Pinned:
		return false
	case h.Reserve < 0, h.Reserve > store.MaxCount+1, len(h.Limits) > store.MaxLimits:
		return false
	case h.Daily.Record.Name != "" && h.Daily.Seconds <= 0:
		return false
	}
	return h.Notify == nil || len(h.Notify.At) <= store.MaxShares
}

func (h *heldCharge) charge() (store.Charge, error) {
	terms := &store.Terms{}
	for _, held := range h.Limits {
		limit, err := held.limit()
		if err != nil {
			return store.Charge{}, err
		}
		terms.Limits = append(terms.Limits, limit)
	}
	return store.Charge{
		Record: store.Key{Name: h.Record, Class: h.Class},
		Terms:  terms,
		Credit: store.Key(h.Credit),
		Daily: store.Daily{
			Record: store.Key(h.Daily.Record),
			Keep:   time.Duration(h.Daily.Seconds) * time.Second,
			Model:  h.Daily.Model,
		},
		Notify: (*store.Notify)(h.Notify),
	}, nil
}

func (l *heldLimit) limit() (store.Limit, error) {
	limit := store.Limit{
		Name:   l.Name,
		Count:  l.Count,
		Period: time.Duration(l.Seconds) * time.Second,
		Window: l.Window,
		Burst:  l.Burst,
		Renews: l.Renews,
		Shadow: l.Shadow,
		Beyond: l.Beyond,
		Cap:    l.Cap,
	}
	if l.Zone != "" {
		zone, err := timetext.LoadZone(l.Zone)
		if err != nil {
			return store.Limit{}, err
		}
		limit.Zone = zone
	}
	return limit, limit.Validate()
}
