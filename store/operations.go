package store

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// A decision is a Txn. Every other operation has a type here, with only what it
// needs. Its Send puts it into the form that a Store takes.

// Peek asks what a decision on some charges would be. It charges and punishes nothing.
type Peek []Charge

// Send returns the outcome.
func (p Peek) Send(ctx context.Context, s Store) (Outcome, error) {
	return s.Decide(ctx, Txn{Op: OpPeek, Charges: p})
}

// Offence is something that a caller did wrong, which no limit saw.
type Offence struct {
	// Offender is the record with the caller's penalties.
	Offender Key
	Ban      Ban
	// Notify, if set, records an Event of a ban that the offence starts.
	Notify *Notify
}

// Offences are those of one request.
type Offences []Offence

// Charges returns a charge of nothing for each offence. A Peek at them finds the bans.
func (o Offences) Charges() []Charge {
	charges := make([]Charge, len(o))
	for i, offence := range o {
		terms := &Terms{Ban: offence.Ban}
		charges[i] = Charge{Record: offence.Offender, Offender: offence.Offender, Terms: terms, Notify: offence.Notify}
	}
	return charges
}

// Send counts each offence, and the verdict is Limited. If an offender is banned
// already, it counts none, and the verdict is Banned.
func (o Offences) Send(ctx context.Context, s Store) (Outcome, error) {
	return s.Decide(ctx, Txn{Op: OpOffend, Charges: o.Charges()})
}

// Settlement ends the holds of a request.
type Settlement struct {
	Ticket uint64
	Holds  []Hold
	// Costs has what replaces each hold's reserve. With none, every reserve is given back.
	Costs []int64
}

// Send reports whether it found any hold. It is safe to send again.
func (settlement Settlement) Send(ctx context.Context, s Store) (bool, error) {
	txn := txnOf(settlement.Ticket, settlement.Holds)
	for i, cost := range settlement.Costs {
		txn.Charges[i].Cost = min(max(cost, 0), MaxCount)
	}
	return s.Settle(ctx, txn)
}

// Renewal lets the short leases of a request run for FollowedLease from now. A hold
// that has lapsed takes its slot again, even if none is free, and a reserve that was
// given back is charged again.
type Renewal struct {
	Ticket uint64
	Holds  []Hold
}

// Send reports whether it found any hold. It is safe to send again.
func (r Renewal) Send(ctx context.Context, s Editor) (bool, error) {
	return s.Renew(ctx, txnOf(r.Ticket, r.Holds))
}

func txnOf(ticket uint64, holds []Hold) Txn {
	txn := Txn{Ticket: ticket, Charges: make([]Charge, len(holds))}
	for i := range holds {
		txn.Charges[i] = holds[i].charge()
	}
	return txn
}

// Refund gives back charges that are final. Each one's Cost comes off its limits, down to 0.
type Refund struct {
	Charges []Charge
	// ChargedAt is the Now of the decision that made the charges. With it, only
	// what still counts of that decision comes back. Without it, the oldest usage does.
	ChargedAt time.Time
}

// Send fails with errors.ErrUnsupported if s is no Editor. After any other error
// the refund may have been made, so it must not be sent again.
func (r Refund) Send(ctx context.Context, s Store) error {
	editor, ok := As[Editor](s)
	if !ok {
		return fmt.Errorf("the store makes no refunds: %w", errors.ErrUnsupported)
	}
	return editor.Refund(ctx, r)
}

// Flag is a record that only says that something has happened lately.
type Flag struct {
	Record Key
	// Terms come from FlagTerms.
	Terms *Terms
}

// FlagTerms returns the terms of flags that stay raised for some time.
func FlagTerms(lasts time.Duration) *Terms {
	return &Terms{Limits: []Limit{{Count: MaxCount, Period: lasts}}}
}

// Raise returns a charge that raises the flag, if its Txn is admitted. It always has room.
func (f Flag) Raise() Charge { return Charge{Record: f.Record, Terms: f.Terms, Cost: 1} }

// Flags are up to MaxCharges flags.
type Flags []Flag

func (flags Flags) charges() []Charge {
	charges := make([]Charge, len(flags))
	for i, flag := range flags {
		charges[i] = flag.Raise()
	}
	return charges
}

// Raise raises each flag.
func (flags Flags) Raise(ctx context.Context, s Store) error {
	_, err := s.Decide(ctx, Txn{Charges: flags.charges()})
	return err
}

// Raised reports of each flag whether it is raised.
func (flags Flags) Raised(ctx context.Context, s Store) ([]bool, error) {
	outcome, err := Peek(flags.charges()).Send(ctx, s)
	if err != nil {
		return nil, err
	}
	raised := make([]bool, len(flags))
	for i := range flags {
		raised[i] = outcome.Standings[i].Limits[0].Used > 0
	}
	return raised, nil
}
