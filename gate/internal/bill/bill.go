// Package bill says what one request owes. The gate's price stage writes a bill,
// and spending, answering and settling read it.
package bill

import (
	"time"

	"github.com/plangate/plangate/gate/internal/quote"
	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// Bill is what a request owes.
type Bill struct {
	Charges []store.Charge
	// Items has one for each charge, in order.
	Items []Item
	// Extras follow the Charges in the store's transaction.
	Extras []Extra
	// Uses are final amounts that only the books get.
	Uses []Use
	// Quote is set if a rule meters the request as a call to a language model.
	Quote *quote.Quote
	// User is the end user whom that call names.
	User string
	// Followed says that the request's holds are renewed and settled by a follower.
	Followed bool
	// Skipped says why a shadow rule could not be priced.
	Skipped error
}

// Add adds a charge, and what it is for.
func (b *Bill) Add(charge *store.Charge, purpose Item) {
	b.Charges = append(b.Charges, *charge)
	b.Items = append(b.Items, purpose)
}

// Item says what a charge is for.
type Item struct {
	// Name is that of the plan or rule.
	Name string
	// Rule is nil for the plan, and for a cap.
	Rule *parsed.Rule
	// Cap says whose cap the charge counts in, or is "".
	Cap parsed.Level
	// Parts are set for a cap in money, which is settled as their sum.
	Parts []Part
	// Report says how the response decides the charge. It is nil if the charge is final.
	Report *parsed.Report
	// IsUsage says that the amount is what the payer used of the plan or rule. It is false for a cap.
	IsUsage bool
	// Model is the language model that the request names, if the rule reads that.
	Model string
	// Share is what the charge counts of the bill's quote. It is zero for any other charge.
	Share quote.Share
	// Guess is the part of the charge's Cost that the request does not state. It need not fit.
	Guess int64
	// Headroom is what the call may cost above the charge's Cost, as it sets no limit on its output.
	Headroom int64
	// Bounded says that the charge is on a balance or a cap. It holds the Headroom too,
	// so that calls which run at once pass it by one call at most.
	Bounded bool
	// Held is how much of the Headroom has been added to the Cost.
	Held int64
	// Wait is how long a request may wait for room under the charge, or 0.
	Wait time.Duration
	// Parent is set if a parent of the caller's account pays the charge.
	Parent *keys.Parent
}

// Part is what one rule adds to a cap in money. Its JSON is part of a ticket.
type Part struct {
	Rule string `json:"rule"`
	// Report is nil where Reserve is the final amount.
	Report  *parsed.Report `json:"report,omitempty"`
	Share   quote.Share    `json:"share,omitzero"`
	Reserve int64          `json:"reserve,omitempty"`
}

// ParentAccount is "" for a charge that the caller pays.
func (purpose Item) ParentAccount() string {
	if purpose.Parent == nil {
		return ""
	}
	return purpose.Parent.Account
}

// Extra is a charge that callers never see. It draws on a parent's credit, or else
// only holds a request whose amount the books will get.
type Extra struct {
	Charge store.Charge
	Item   Item
}

// Use is what a payer used of a plan or rule that has no limit for them.
type Use struct {
	Amount int64
	Item   Item
}

// Size is the number of charges in the store's transaction.
func (b *Bill) Size() int { return len(b.Charges) + len(b.Extras) }

// At returns the charge at a place in the store's transaction, and what it is for.
func (b *Bill) At(place int) (*store.Charge, *Item) {
	if place < len(b.Charges) {
		return &b.Charges[place], &b.Items[place]
	}
	extra := &b.Extras[place-len(b.Charges)]
	return &extra.Charge, &extra.Item
}
