package redisstore

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/plangate/plangate/store"
)

// spans reports whether some charges have records with more than one hash tag.
func spans(charges []store.Charge) bool {
	tag := store.Owner(charges[0].Record.Name)
	for i := range charges {
		c := &charges[i]
		if store.Owner(c.Record.Name) != tag || c.Offender.Name != "" && store.Owner(c.Offender.Name) != tag {
			return true
		}
	}
	return false
}

// leg is the charges of a transaction that share a hash tag.
type leg struct {
	tag     string
	charges []store.Charge
	// places has each charge's index in the transaction.
	places []int
	// provisional has the charges that are held only so that they can be undone.
	provisional []store.Charge
	outcome     store.Outcome
}

// splitIntoLegs puts the caller's own records first, so that one who is over
// their own limit never takes, even for a moment, from what others share.
func splitIntoLegs(charges []store.Charge) []*leg {
	var legs []*leg
	add := func(place int, charge store.Charge) {
		tag := store.Owner(charge.Record.Name)
		i := slices.IndexFunc(legs, func(l *leg) bool { return l.tag == tag })
		if i < 0 {
			i = len(legs)
			legs = append(legs, &leg{tag: tag})
		}
		legs[i].charges = append(legs[i].charges, charge)
		legs[i].places = append(legs[i].places, place)
	}
	for place, charge := range charges {
		offender := charge.Offender
		if offender.Name != "" && store.Owner(offender.Name) != store.Owner(charge.Record.Name) {
			penalties := &store.Terms{Ban: charge.Terms.Ban, MaxBackoff: charge.Terms.MaxBackoff}
			add(place, store.Charge{Record: offender, Offender: offender, Terms: penalties})
			charge.Offender = store.Key{}
		}
		add(place, charge)
	}
	slices.SortStableFunc(legs, func(a, b *leg) int { return cmp.Compare(bit(b.isPersonal()), bit(a.isPersonal())) })
	return legs
}

func (l *leg) isPersonal() bool {
	return slices.ContainsFunc(l.charges, func(c store.Charge) bool { return c.Own || c.Offender.Name != "" })
}

func (l *leg) punishes() bool {
	return slices.ContainsFunc(l.charges, func(c store.Charge) bool { return c.Terms.Punishes() })
}

// spanning is a transaction that no one script can run. It is charged leg by
// leg and undone if a later leg has no room. So for a moment others may see a charge that does
// not stay, but they never miss one that does.
type spanning struct {
	cluster *cluster
	txn     store.Txn
	legs    []*leg
}

func (k *cluster) doSpanning(c *call) {
	s := spanning{cluster: k, txn: c.txn, legs: splitIntoLegs(c.txn.Charges)}
	if !c.operation.hasOutcome() {
		s.repeatForEachLeg(c)
		return
	}
	c.err = s.decide()
	if c.err == nil {
		c.outcome = s.outcome()
	}
}

// repeatForEachLeg runs an operation whose charges do not depend on each other.
func (s *spanning) repeatForEachLeg(c *call) {
	for _, l := range s.legs {
		one := &call{operation: c.operation, txn: store.Txn{Charges: l.charges, Ticket: s.txn.Ticket}, chargedAt: c.chargedAt}
		s.cluster.do(one)
		c.found = c.found || one.found
		c.err = errors.Join(c.err, one.err)
	}
}

func (s *spanning) decide() error {
	switch s.txn.Op {
	case store.OpPeek:
		return s.peek(s.legs)
	case store.OpOffend:
		return s.offend()
	}
	// A ban in a later leg must keep an earlier one from counting an offence.
	if s.legs[1].isPersonal() && slices.ContainsFunc(s.legs, (*leg).punishes) {
		err := s.peek(s.legs)
		if err != nil {
			return err
		}
		if s.verdict() == store.Banned {
			return nil
		}
	}
	for i, l := range s.legs {
		if i < len(s.legs)-1 {
			l.makeUndoable()
		}
		err := s.ask(l, opDecide, l.charges)
		if err != nil {
			return errors.Join(err, s.undo(s.legs[:i]))
		}
		if l.outcome.Verdict != store.Admitted {
			return s.refuse(s.legs[:i], l.outcome.Verdict, s.legs[i+1:])
		}
	}
	for _, l := range s.legs {
		// If this fails the charge stands all the same, and its hold expires.
		_ = s.send(&call{operation: opSettle}, l.provisional)
	}
	return nil
}

// offend counts the offences of each leg, unless any has a ban.
func (s *spanning) offend() error {
	err := s.peek(s.legs)
	if err != nil || s.verdict() == store.Banned {
		return err
	}
	for _, l := range s.legs {
		err = errors.Join(err, s.ask(l, opOffend, l.charges))
	}
	return err
}

// refuse undoes the legs that were charged, and gets the standings of all.
func (s *spanning) refuse(charged []*leg, verdict store.Verdict, rest []*leg) error {
	err := errors.Join(s.undo(charged), s.peek(charged))
	for _, l := range rest {
		if verdict == store.Banned || !l.isPersonal() {
			err = errors.Join(err, s.ask(l, opPeek, l.charges))
			continue
		}
		err = errors.Join(err, s.ask(l, opVeto, l.charges))
	}
	return err
}

// makeUndoable turns into reserves the charges for which a refund would not do.
func (l *leg) makeUndoable() {
	for i := range l.charges {
		c := &l.charges[i]
		if c.Holds() || c.Cost == 0 || refundIsExact(c) {
			continue
		}
		c.Terms = c.Terms.Clone()
		c.Terms.Concurrent = 0
		c.Terms.Lease = time.Minute
		c.Lease = store.LongLease
		c.Reserve = c.Cost
		l.provisional = append(l.provisional, *c)
	}
}

// refundIsExact is false where a refund would leave a trace. A bucket's would be
// inexact, a charge that is undone could get a parallel request punished or cause
// an event, and a group's standings do not say whether it was charged.
func refundIsExact(c *store.Charge) bool {
	hasBucket := slices.ContainsFunc(c.Terms.Limits, func(limit store.Limit) bool { return limit.Window == store.Bucket })
	return !hasBucket && !c.Terms.Punishes() && c.Notify == nil && c.Group == 0
}

func (s *spanning) undo(legs []*leg) (err error) {
	for _, l := range legs {
		var holds, refunds []store.Charge
		for i, c := range l.charges {
			charged, made := chargedLimits(&c, l.outcome.Standings[i])
			back := store.Charge{Record: c.Record, Terms: &store.Terms{Limits: charged}, Credit: c.Credit, Funding: c.Funding}
			if c.Holds() {
				holds = append(holds, back)
			}
			if c.Reserve == 0 && made && c.Cost > 0 {
				back.Cost = c.Cost
				refunds = append(refunds, back)
			}
		}
		release := &call{operation: opSettle}
		failure := s.send(release, holds)
		if failure != nil {
			s.cluster.store.keepSending(lostBatch{calls: []*call{release}, deadline: time.Now()})
		}
		err = errors.Join(err, failure, s.send(&call{operation: opRefund, chargedAt: l.outcome.Now}, refunds))
	}
	return err
}

// chargedLimits lists the limits of an admitted leg's charge that had room, and
// reports whether the charge was made. An alternative may not have been.
func chargedLimits(c *store.Charge, standing store.Standing) (limits []store.Limit, made bool) {
	made = standing.Backoff == 0 && (!standing.NoFreeSlot || c.Terms.ShadowConcurrent)
	for i, limit := range c.Terms.Limits {
		if standing.Limits[i].Wait == 0 {
			limits = append(limits, limit)
		} else if !limit.Shadow {
			made = false
		}
	}
	return limits, made
}

// send runs a call on some charges, if there are any.
func (s *spanning) send(c *call, charges []store.Charge) error {
	if len(charges) == 0 {
		return nil
	}
	c.txn = store.Txn{Charges: charges, Ticket: s.txn.Ticket}
	s.cluster.do(c)
	return c.err
}

func (s *spanning) peek(legs []*leg) error {
	for _, l := range legs {
		err := s.ask(l, opPeek, l.charges)
		if err != nil {
			return err
		}
	}
	return nil
}

// ask gives the leg the outcome of a decision or a peek.
func (s *spanning) ask(l *leg, op operation, charges []store.Charge) error {
	c := &call{operation: op}
	err := s.send(c, charges)
	l.outcome = c.outcome
	return err
}

func (s *spanning) verdict() store.Verdict {
	verdict := store.Admitted
	for _, l := range s.legs {
		if verdict != store.Banned && l.outcome.Verdict != store.Admitted {
			verdict = l.outcome.Verdict
		}
	}
	return verdict
}

func (s *spanning) outcome() store.Outcome {
	out := store.Outcome{Verdict: s.verdict(), Now: s.legs[0].outcome.Now, Standings: store.NewStandings(s.txn.Charges)}
	for _, l := range s.legs {
		for i, place := range l.places {
			from, to := l.outcome.Standings[i], &out.Standings[place]
			copy(to.Limits, from.Limits)
			to.Ban = max(to.Ban, from.Ban)
			to.Backoff = max(to.Backoff, from.Backoff)
			to.Credit += from.Credit
			to.NoFreeSlot = to.NoFreeSlot || from.NoFreeSlot
			to.BalanceUnknown = to.BalanceUnknown || from.BalanceUnknown
			to.Offence = to.Offence || from.Offence
			// A provisional hold is no slot.
			if s.txn.Charges[place].Holds() || l.charges[i].Terms.Concurrent > 0 {
				to.SlotsInUse += from.SlotsInUse
			}
		}
	}
	return out
}
