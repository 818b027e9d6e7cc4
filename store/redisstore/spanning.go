package redisstore

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/plangate/plangate/store"
)

// spans reports whether a transaction's records have more than one hash tag.
func spans(charges []store.Charge) bool {
	tag := hashTag(charges[0].Record.Name)
	for i := range charges {
		if hashTag(charges[i].Record.Name) != tag || charges[i].Offender.Name != "" && hashTag(charges[i].Offender.Name) != tag {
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
		tag := hashTag(charge.Record.Name)
		i := slices.IndexFunc(legs, func(l *leg) bool { return l.tag == tag })
		if i < 0 {
			i, legs = len(legs), append(legs, &leg{tag: tag})
		}
		legs[i].charges, legs[i].places = append(legs[i].charges, charge), append(legs[i].places, place)
	}
	for place, charge := range charges {
		if offender := charge.Offender; offender.Name != "" && hashTag(offender.Name) != hashTag(charge.Record.Name) {
			add(place, store.Charge{Record: offender, Offender: offender, Terms: &store.Terms{Ban: charge.Terms.Ban, MaxBackoff: charge.Terms.MaxBackoff}})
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
// leg and undone on a refusal, so for a moment others may see a charge that does
// not stay, but never miss one that does.
type spanning struct {
	cluster *cluster
	txn     store.Txn
	legs    []*leg
}

func (k *cluster) doSpanning(c *call) {
	s := spanning{k, c.txn, splitIntoLegs(c.txn.Charges)}
	if c.kind == kindSettle {
		c.settled, c.err = s.settleLegs()
	} else if c.err = s.decide(); c.err == nil {
		c.outcome = s.outcome()
	}
}

func (s *spanning) settleLegs() (settled bool, err error) {
	for _, l := range s.legs {
		c := &call{kind: kindSettle, txn: s.txn}
		c.txn.Charges = l.charges
		s.cluster.do(c)
		settled, err = settled || c.settled, errors.Join(err, c.err)
	}
	return settled, err
}

func (s *spanning) decide() error {
	// A ban in a later leg must keep an earlier one from counting an offence.
	if s.txn.Peek || s.legs[1].isPersonal() && slices.ContainsFunc(s.legs, (*leg).punishes) {
		if err := s.peek(s.legs); err != nil || s.txn.Peek || s.verdict() == store.Banned {
			return err
		}
	}
	for i, l := range s.legs {
		charges := l.charges
		if i < len(s.legs)-1 {
			charges = l.undoable()
		}
		if err := s.ask(l, kindDecide, charges); err != nil {
			return errors.Join(err, s.undo(s.legs[:i]))
		}
		if l.outcome.Verdict != store.Admitted {
			return s.refuse(s.legs[:i], l.outcome.Verdict, s.legs[i+1:])
		}
	}
	for _, l := range s.legs {
		// If this fails the charge stands all the same, and its hold expires.
		_ = s.settle(store.Txn{Charges: l.provisional})
	}
	return nil
}

// refuse undoes the legs that were charged, and gets the standings of all.
func (s *spanning) refuse(charged []*leg, verdict store.Verdict, rest []*leg) error {
	err := errors.Join(s.undo(charged), s.peek(charged))
	for _, l := range rest {
		if verdict == store.Banned || !l.isPersonal() {
			err = errors.Join(err, s.ask(l, kindPeek, l.charges))
			continue
		}
		// A charge that never fits keeps the leg from being charged, but not from counting its offences.
		veto := store.Charge{Record: l.charges[0].Record, Terms: noRoom, Need: 1}
		err = errors.Join(err, s.ask(l, kindDecide, append(slices.Clip(l.charges), veto)))
	}
	return err
}

var noRoom = &store.Terms{Limits: []store.Limit{{Period: time.Second}}}

// undoable holds the charges for which a plain refund would not do: a bucket's
// would be inexact, and a parallel request could be punished for a charge that is undone.
func (l *leg) undoable() []store.Charge {
	charges := slices.Clone(l.charges)
	for i := range charges {
		c := &charges[i]
		hasBucket := slices.ContainsFunc(c.Terms.Limits, func(limit store.Limit) bool { return limit.Window == store.Bucket })
		if !c.Hold && c.Cost > 0 && (hasBucket || c.Terms.Punishes()) {
			c.Hold, c.Terms = true, new(*c.Terms)
			c.Terms.Concurrent, c.Terms.Lease = 0, 0
			l.provisional = append(l.provisional, *c)
		}
	}
	l.charges = charges
	return charges
}

func (s *spanning) undo(legs []*leg) (err error) {
	for _, l := range legs {
		var held, plain []store.Charge
		for i, c := range l.charges {
			standing := l.outcome.Standings[i]
			// A limit that had no room was not charged, nor was an alternative with one.
			made, charged := standing.Backoff == 0, new(store.Terms)
			for j, limit := range c.Terms.Limits {
				if standing.Limits[j].Wait == 0 {
					charged.Limits = append(charged.Limits, limit)
				} else if !limit.Shadow {
					made = false
				}
			}
			if c.Hold {
				held = append(held, store.Charge{Record: c.Record, Terms: charged})
			} else if made && c.Cost > 0 {
				plain = append(plain, store.Charge{Record: c.Record, Terms: charged, Cost: c.Cost})
			}
		}
		err = errors.Join(err, s.settle(store.Txn{Charges: held}), s.settle(store.Txn{Charges: plain, Refund: true, ChargedAt: l.outcome.Now}))
	}
	return err
}

func (s *spanning) settle(txn store.Txn) error {
	if len(txn.Charges) == 0 {
		return nil
	}
	txn.Ticket = s.txn.Ticket
	c := &call{kind: kindSettle, txn: txn}
	s.cluster.do(c)
	return c.err
}

func (s *spanning) peek(legs []*leg) error {
	for _, l := range legs {
		if err := s.ask(l, kindPeek, l.charges); err != nil {
			return err
		}
	}
	return nil
}

func (s *spanning) ask(l *leg, kind byte, charges []store.Charge) error {
	c := &call{kind: kind, txn: store.Txn{Charges: charges, Ticket: s.txn.Ticket}}
	s.cluster.do(c)
	l.outcome = c.outcome
	return c.err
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
			to.Ban, to.Backoff = max(to.Ban, from.Ban), max(to.Backoff, from.Backoff)
			to.NoFreeSlot, to.Offence = to.NoFreeSlot || from.NoFreeSlot, to.Offence || from.Offence
		}
	}
	return out
}
