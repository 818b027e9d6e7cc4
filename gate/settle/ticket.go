package settle

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/gate/internal/bill"
	"github.com/plangate/plangate/gate/internal/quote"
	"github.com/plangate/plangate/gate/wait"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// ErrBadTicket says that a text is not a ticket that a gate wrote.
var ErrBadTicket = errors.New("not a valid ticket")

// A replica refuses a ticket of a version above its own, and ignores fields that it
// does not know. It also reads version 1.
const (
	plainVersion = 2
	// quoteVersion is for a ticket with an LLM charge. An earlier one has no Quote.
	quoteVersion = 3
)

// Ticket is a request in flight. It has all that settling takes, so that any replica
// can do it, whatever its policy is by then. It has no secret, and clients never see it.
type Ticket struct {
	Version int    `json:"v"`
	ID      uint64 `json:"id,string"`
	// Local says that the holds are in the memory of the replica that wrote the ticket.
	Local bool `json:"local,omitempty"`
	// Replica names that replica.
	Replica uint64       `json:"replica,string,omitempty"`
	Held    []heldCharge `json:"held"`
	// Followed says that the holds have short leases, which a follower must renew.
	Followed bool `json:"followed,omitempty"`
	// Quote is set where the gate read the request as a call to a language model.
	Quote *quote.Quote `json:"quote,omitempty"`
	// Entry is what the books get when the request ends, once the held charges have given its lines their amounts.
	Entry *books.Entry `json:"entry,omitempty"`
	// Uncounted says that no store has the holds, as on_store_error admitted the request.
	Uncounted bool `json:"uncounted,omitempty"`
}

// heldCharge is a hold in the store, and how the response decides its cost.
type heldCharge struct {
	store.Hold
	// Report is nil where the cost is known, as for a concurrency slot or a fixed price.
	Report *parsed.Report `json:"report,omitempty"`
	// Rule is "" for a plan's charge, and for a cap.
	Rule string `json:"rule,omitempty"`
	// Money says that the rule counts money.
	Money bool `json:"money,omitempty"`
	// Headroom is the part of the reserve that only bounds parallel calls. No guess at the cost includes it.
	Headroom int64 `json:"headroom,omitempty"`
	// Slot says that the charge counts against a concurrency limit.
	Slot bool `json:"slot,omitempty"`
	// Refundable says that the store gives the reserve back if the lease lapses.
	Refundable bool        `json:"unclaimed,omitempty"`
	Share      quote.Share `json:"share,omitzero"`
	// Parts are set for a cap in money, which costs their sum. Report is then that of one of them.
	Parts []bill.Part `json:"parts,omitempty"`
	// Line is the place in the ticket's Entry, from 1, of the line that gets the charge's cost. It is 0 if none does.
	Line int `json:"line,omitempty"`
	// Turn is set where requests may wait for the record's room.
	Turn *wait.Turn `json:"turn,omitempty"`
}

// NewTicket describes what an admitted request holds, or returns nil if that is nothing. storeFailed
// says that the holds are in the replica's own memory or, if there are no standings, nowhere.
func NewTicket(id uint64, b *bill.Bill, standings []store.Standing, storeFailed bool) *Ticket {
	var charges []heldCharge
	for place := range b.Size() {
		charge, purpose := b.At(place)
		var usage []store.Usage
		if standings != nil {
			usage = standings[place].Limits
		}
		if charge.Holds() {
			charges = append(charges, newHeldCharge(charge, *purpose, usage))
		}
	}
	if len(charges) == 0 {
		return nil
	}
	t := &Ticket{Version: plainVersion, ID: id, Followed: b.Followed, Held: charges, Quote: b.Quote}
	t.Uncounted = standings == nil
	t.Local = storeFailed && !t.Uncounted
	if t.chargesLLM() {
		t.Version = quoteVersion
	}
	return t
}

// newHeldCharge describes a charge that holds. usage has the state of its limits, if known.
func newHeldCharge(charge *store.Charge, purpose bill.Item, usage []store.Usage) heldCharge {
	h := heldCharge{Report: purpose.Report, Slot: charge.Terms.Concurrent > 0}
	if purpose.Report == nil && charge.Reserve == 0 {
		h.Hold = store.Hold{Record: charge.Record.Name, Class: charge.Record.Class}
		return h
	}
	h.Hold = charge.Hold(usage)
	h.Share = purpose.Share
	h.Parts = purpose.Parts
	h.Refundable = charge.Lease == store.RefundingLease
	h.Headroom = purpose.Held
	if purpose.Rule != nil {
		h.Rule = purpose.Rule.Name
		h.Money = purpose.Rule.Money
	}
	return h
}

// expected is the reserve without its headroom.
func (h *heldCharge) expected() int64 { return h.Reserve - h.Headroom }

func (t *Ticket) text() string {
	text, _ := json.Marshal(t) // Strings and numbers always marshal.
	return string(text)
}

// CanBeFollowed is false of a ticket that lacks the prices by which a follower would charge its call.
func (t *Ticket) CanBeFollowed() bool { return t.Version >= quoteVersion || !t.chargesLLM() }

// SetTurn keeps what the line of one of the ticket's records is told when the request ends.
func (t *Ticket) SetTurn(turn *wait.Turn) {
	for i := range t.Held {
		if t.Held[i].Record == turn.Line {
			t.Held[i].Turn = turn
		}
	}
}

// SetLine says which line of the ticket's Entry gets the cost of the charge on a record.
func (t *Ticket) SetLine(record string, place int) {
	for i := range t.Held {
		if t.Held[i].Record == record {
			t.Held[i].Line = place + 1
		}
	}
}

func (t *Ticket) holds() []store.Hold {
	holds := make([]store.Hold, len(t.Held))
	for i := range t.Held {
		holds[i] = t.Held[i].Hold
	}
	return holds
}

// MeteredRules names the rules of a ticket that wait for an amount, and says of
// each whether it counts money. Its only error is ErrBadTicket.
func MeteredRules(ticket string) (countsMoney map[string]bool, err error) {
	t, err := parseTicket(ticket)
	if err != nil {
		return nil, err
	}
	countsMoney = map[string]bool{}
	for _, h := range t.Held {
		if h.Parts == nil && ReadsAmount(h.Report) {
			countsMoney[h.Rule] = h.Money
		}
		for _, part := range h.Parts {
			if ReadsAmount(part.Report) {
				countsMoney[part.Rule] = true
			}
		}
	}
	return countsMoney, nil
}

// ReadsAmount reports whether the response gives a charge its amount. The report may be nil.
func ReadsAmount(report *parsed.Report) bool {
	return report != nil && (report.LLM != "" || len(report.Sources) > 0)
}

func parseTicket(text string) (*Ticket, error) {
	t := &Ticket{}
	err := json.Unmarshal([]byte(text), t)
	if err != nil || !t.isValid() {
		return nil, ErrBadTicket
	}
	return t, nil
}

// isValid checks what a store takes on trust, as the admin API accepts any text for a ticket.
func (t *Ticket) isValid() bool {
	if t.Version < 1 || t.Version > quoteVersion {
		return false
	}
	if len(t.Held) == 0 || len(t.Held) > store.MaxCharges {
		return false
	}
	for i := range t.Held {
		h := &t.Held[i]
		isRepeat := slices.ContainsFunc(t.Held[:i], func(other heldCharge) bool { return other.Record == h.Record })
		lacksLine := h.Line < 0 || h.Line > 0 && (t.Entry == nil || h.Line > len(t.Entry.Lines))
		if isRepeat || lacksLine || h.Validate() != nil || h.Turn != nil && !h.Turn.IsValid() {
			return false
		}
	}
	return (t.Quote == nil || t.Quote.IsValid()) && (t.Entry == nil || t.Entry.Validate() == nil)
}
