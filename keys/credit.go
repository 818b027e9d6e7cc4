package keys

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

// copiedDeposits is how many of a balance's latest deposits its copy lists.
const copiedDeposits = 8

// creditCopy is what the vault keeps of a balance, so that replicas can write
// the balance back when the store has lost it.
type creditCopy struct {
	// Deposits are the latest, and all that have yet to lapse, oldest first.
	Deposits []copiedDeposit `json:"deposits"`
	// Left is the balance just after the last of them.
	Left    int64 `json:"left"`
	Changed int64 `json:"changed"`
	// Used is what had been drawn by then.
	Used int64 `json:"used,omitempty"`
	// Lapsing are the parts of Left that lapse. They have no IDs.
	Lapsing []copiedDeposit `json:"lapsing,omitempty"`
}

type copiedDeposit struct {
	ID      string    `json:"id,omitempty"`
	Amount  int64     `json:"amount"`
	Expires time.Time `json:"expires,omitzero"`
}

func parseCreditCopy(text string) (saved creditCopy) {
	_ = json.Unmarshal([]byte(text), &saved) // An absent or damaged copy lists no deposit.
	return saved
}

// newCreditCopy copies a balance's record, and those of its deposits that a copy keeps.
func newCreditCopy(record []byte, deposits []copiedDeposit, now time.Time) (creditCopy, error) {
	balance, err := ledger.ReadBalance(record, now)
	if err != nil {
		return creditCopy{}, err
	}
	saved := creditCopy{Left: balance.Left(), Used: balance.Used}
	for i, deposit := range deposits {
		if i >= len(deposits)-copiedDeposits || deposit.Expires.After(now) {
			saved.Deposits = append(saved.Deposits, deposit)
		}
	}
	parts, err := ledger.ReadLapsing(record, now)
	for _, part := range parts {
		saved.Lapsing = append(saved.Lapsing, copiedDeposit{Amount: part.Amount, Expires: part.Expires.UTC()})
	}
	return saved, err
}

// creditStore is a store whose balances can be copied.
type creditStore interface {
	store.Creditor
	store.Lister
}

// ErrNotCopied says that a deposit was made, but that replicas could not restore
// it. Making it again repairs that.
var ErrNotCopied = errors.New("the credit was added, but its copy was not saved; send the same deposit again")

// AddCredit is store.Creditor's, on the vault's store. It makes credit as
// durable as keys: it refuses to add any where it would be lost, and lets every
// replica know of it.
func (m *Manager) AddCredit(ctx context.Context, key store.Key, deposit store.Deposit) (balance store.Balance, added bool, err error) {
	creditor, isCreditor := m.mirror.vault.(creditStore)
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

func (m *mirror) copyDeposit(ctx context.Context, creditor creditStore, key store.Key, deposit store.Deposit) (err error) {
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
	records, err := creditor.Read(ctx, []string{key.Name})
	if err != nil {
		return err
	}
	saved, err = newCreditCopy(records[0], append(saved.Deposits, copied), time.Now())
	if err != nil {
		return err
	}
	saved.Changed = old.nextVersion()
	text, _ := json.Marshal(saved) // Strings and numbers always marshal.
	return m.write(ctx, entriesEvent([]string{name}), store.Write{Name: name, Was: old.stored, Value: string(text)})
}
