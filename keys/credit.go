package keys

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/store"
)

// copiedDeposits is how many of a balance's latest deposits its copy lists.
const copiedDeposits = 8

// RestoredDepositID starts the id of a deposit that stands for the past of a balance which was lost.
const RestoredDepositID = "plangate-restored-"

// creditCopy is what the vault keeps of a balance, so that replicas can write
// the balance back when the store has lost it.
type creditCopy struct {
	// Deposits are the latest, oldest first.
	Deposits []copiedDeposit `json:"deposits"`
	// Left is the balance just after the last of them.
	Left    int64 `json:"left"`
	Changed int64 `json:"changed"`
	// Used is what had been drawn by then, and At when that was.
	Used int64     `json:"used,omitempty"`
	At   time.Time `json:"at,omitzero"`
}

type copiedDeposit struct {
	ID      string    `json:"id"`
	Amount  int64     `json:"amount"`
	Expires time.Time `json:"expires,omitzero"`
}

func parseCreditCopy(text string) (saved creditCopy) {
	_ = json.Unmarshal([]byte(text), &saved) // An absent or damaged copy lists no deposit.
	return saved
}

// ErrNotCopied says that a deposit was made, but that replicas could not restore
// it. Making it again repairs that.
var ErrNotCopied = errors.New("the credit was added, but its copy was not saved; send the same deposit again")

// AddCredit is store.Creditor's, on the vault's store. It makes credit as
// durable as keys: it refuses to add any where it would be lost, and lets every
// replica know of it.
func (m *Manager) AddCredit(ctx context.Context, key store.Key, deposit store.Deposit) (balance store.Balance, added bool, err error) {
	creditor, isCreditor := m.mirror.vault.(store.Creditor)
	if !isCreditor {
		return balance, false, store.ErrNoVault
	}
	// Taking credit away is like a revocation, and works on any vault.
	if deposit.Amount > 0 {
		err = m.checkDurable(ctx)
		if err != nil {
			return balance, false, err
		}
	}
	// A balance that was just lost must be restored before it gets a new copy.
	err = m.mirror.awaitComplete(ctx)
	if err != nil {
		return balance, false, err
	}
	balance, added, err = creditor.AddCredit(ctx, key, deposit)
	if err != nil {
		return balance, false, err
	}
	err = m.transact(ctx, func() error { return m.mirror.copyDeposit(ctx, creditor, key, deposit) })
	if err != nil {
		return balance, added, fmt.Errorf("%w: %w", ErrNotCopied, err)
	}
	return balance, added, nil
}

func (m *mirror) copyDeposit(ctx context.Context, creditor store.Creditor, key store.Key, deposit store.Deposit) (err error) {
	name := creditEntry + key.Name
	var old revision
	old.newest, old.stored, err = m.read(ctx, name)
	if err != nil {
		return err
	}
	saved := parseCreditCopy(old.newest)
	copied := copiedDeposit{ID: deposit.ID, Amount: deposit.Amount, Expires: deposit.Expires}
	if slices.ContainsFunc(saved.Deposits, func(other copiedDeposit) bool { return other.ID == deposit.ID }) {
		return nil
	}
	balance, err := creditor.Balance(ctx, key)
	if err != nil {
		return err
	}
	saved.Deposits = append(saved.Deposits, copied)
	saved.Deposits = saved.Deposits[max(len(saved.Deposits)-copiedDeposits, 0):]
	saved.Left = balance.Left()
	saved.Used = balance.Used
	saved.At = time.Now().UTC()
	saved.Changed = old.nextVersion()
	text, _ := json.Marshal(saved) // Strings and numbers always marshal.
	return m.write(ctx, entriesEvent([]string{name}), store.Write{Name: name, Was: old.stored, Value: string(text)})
}

// restoreCredit makes the deposits of a copy again, if the entry is one. Each
// counts once, so several replicas may do this together.
//
// A balance that is gone altogether comes back as it stood after its last
// deposit. A first deposit then stands for all that was added and spent before.
func (m *mirror) restoreCredit(ctx context.Context, name, text string) error {
	record, isCopy := strings.CutPrefix(name, creditEntry)
	creditor, isCreditor := m.vault.(store.Creditor)
	if !isCopy || !isCreditor {
		return nil
	}
	key := store.Key{Name: record, Class: store.Pinned}
	remaining, err := creditor.Deposits(ctx, key, "", 1)
	if err != nil {
		return err
	}
	saved := parseCreditCopy(text)
	deposits := saved.Deposits
	if len(remaining) == 0 {
		deposits = append(saved.carriedForward(), deposits...)
	}
	for _, deposit := range deposits {
		_, _, err = creditor.AddCredit(ctx, key, store.Deposit{ID: deposit.ID, Amount: deposit.Amount, Expires: deposit.Expires})
		if err != nil && !errors.Is(err, store.ErrDepositDiffers) {
			return err
		}
	}
	return nil
}

// carriedForward returns the deposits that, with the listed ones, add up to Left.
func (c creditCopy) carriedForward() (deposits []copiedDeposit) {
	rest := c.Left
	for _, deposit := range c.Deposits {
		if deposit.Expires.IsZero() || deposit.Expires.After(c.At) {
			rest -= deposit.Amount
		}
	}
	if rest == 0 && c.Used > 0 {
		// There was more, and all of it was spent. The balance must still show that it was restored.
		return []copiedDeposit{{ID: RestoredDepositID + "1", Amount: 1}, {ID: RestoredDepositID + "2", Amount: -1}}
	}
	for rest != 0 {
		amount := min(max(rest, -store.MaxCount), store.MaxCount)
		deposits = append(deposits, copiedDeposit{ID: fmt.Sprint(RestoredDepositID, len(deposits)+1), Amount: amount})
		rest -= amount
	}
	return deposits
}
