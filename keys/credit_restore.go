package keys

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/store"
)

// RestoredDepositID starts the id of a deposit that stands for the past of a balance which was lost.
const RestoredDepositID = "plangate-restored-"

// restoreCredit makes the deposits of a copy again, if the entry is one. Each
// counts once, so several replicas may do this together.
//
// A balance that is gone altogether comes back as it stood after its last deposit.
func (m *mirror) restoreCredit(ctx context.Context, name, text string) error {
	record, isCopy := strings.CutPrefix(name, creditEntry)
	creditor, isCreditor := m.vault.(store.Creditor)
	if !isCopy || !isCreditor {
		return nil
	}
	key := store.Key{Name: record, Class: store.Pinned}
	saved := parseCreditCopy(text)
	deposits := saved.rebuild(time.Now())
	remaining, err := creditor.Deposits(ctx, key, "", len(deposits)+1)
	if err != nil {
		return err
	}
	if !isStartOf(deposits, remaining) {
		deposits = saved.Deposits
	}
	for _, deposit := range deposits {
		_, _, err = creditor.AddCredit(ctx, key, store.Deposit{ID: deposit.ID, Amount: deposit.Amount, Expires: deposit.Expires})
		if err != nil && !errors.Is(err, store.ErrDepositDiffers) {
			return err
		}
	}
	return nil
}

// isStartOf reports whether a balance has nothing but the first steps of a
// rebuild, which was cut short or is under way on another replica.
func isStartOf(steps []copiedDeposit, made []store.Deposit) bool {
	if len(made) > len(steps) {
		return false
	}
	for _, step := range steps[:len(made)] {
		isMade := slices.ContainsFunc(made, func(d store.Deposit) bool { return d.ID == step.ID && d.Amount == step.Amount })
		if !isMade {
			return false
		}
	}
	return true
}

// rebuild lists the deposits that make the balance from nothing, in their order.
// Besides the copied ones, some stand for all else that was added and spent.
func (c creditCopy) rebuild(now time.Time) []copiedDeposit {
	var lapsing, others []copiedDeposit
	// What was spent of the deposits that have yet to lapse, and what lasts beyond the copied ones.
	spent, rest := int64(0), c.Left
	for _, deposit := range c.Deposits {
		if deposit.Expires.After(now) {
			lapsing = append(lapsing, deposit)
			spent += deposit.Amount
			continue
		}
		others = append(others, deposit)
		if deposit.Expires.IsZero() {
			rest -= deposit.Amount
		}
	}
	for _, part := range c.Lapsing {
		rest -= part.Amount
		if part.Expires.After(now) {
			spent -= part.Amount
		}
	}
	slices.SortStableFunc(lapsing, func(a, b copiedDeposit) int { return a.Expires.Compare(b.Expires) })

	var steps depositSteps
	switch {
	case len(lapsing) == 0 && rest != 0:
		steps.standIn(rest)
		rest = 0
	case spent != 0:
		// This is a debt, which the next deposits pay. So it comes off the credit that lapses.
		steps.standIn(-spent)
	case rest != 0 || c.Used > 0:
		// The first step must show that the balance was rebuilt.
		steps.standIn(1)
		steps.standIn(-1)
	}
	steps.list = slices.Concat(steps.list, lapsing, others)
	steps.standIn(rest)
	return steps.list
}

// depositSteps numbers the deposits that stand for a balance's past.
type depositSteps struct {
	list     []copiedDeposit
	standIns int
}

// standIn adds as many deposits as an amount needs, and none for 0.
func (s *depositSteps) standIn(amount int64) {
	for amount != 0 {
		part := min(max(amount, -store.MaxCount), store.MaxCount)
		s.standIns++
		s.list = append(s.list, copiedDeposit{ID: fmt.Sprint(RestoredDepositID, s.standIns), Amount: part})
		amount -= part
	}
}
