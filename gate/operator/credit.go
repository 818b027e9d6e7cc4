package operator

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/gate/history"
)

// Balance is an account's credit: its wallet, which all rules that count money share,
// or else what it has under its plan or a rule, in that one's unit.
type Balance struct {
	Account string      `json:"account"`
	Meter   string      `json:"meter" doc:"plan, or a rule's name. For the wallet it is one of its rules, or wallet if it has none."`
	Added   json.Number `json:"added" doc:"The sum of the deposits."`
	Used    json.Number `json:"used" doc:"Includes the reserves in flight."`
	Lapsed  json.Number `json:"lapsed,omitempty" doc:"What expired unused."`
	Left    json.Number `json:"left"`
	Lapsing []Lapsing   `json:"lapsing,omitempty" doc:"The parts of what is left that lapse, the soonest first. Only a list of balances has them."`
	Money   bool        `json:"money,omitempty" doc:"The balance is the wallet."`
	Rules   []string    `json:"rules,omitempty" doc:"The rules that share the wallet."`
}

// Lapsing is credit that lapses unless it is used.
type Lapsing struct {
	Amount  json.Number `json:"amount"`
	Expires time.Time   `json:"expires"`
}

// IsNamed reports whether an operator may mean the balance by a name.
func (b Balance) IsNamed(name string) bool {
	isName := func(other string) bool { return strings.EqualFold(name, other) }
	return isName(b.Meter) || slices.ContainsFunc(b.Rules, isName) || b.Money && isName(WalletMeter)
}

func (o *Operator) balanceOf(m meter, stored *books.Balance) Balance {
	balance := Balance{
		Account: stored.Account,
		Meter:   m.name,
		Added:   m.amount(stored.Added),
		Used:    m.amount(stored.Used()),
		Left:    m.amount(stored.Left()),
		Money:   m.stored.Money,
	}
	if stored.Lapsed != 0 {
		balance.Lapsed = m.amount(stored.Lapsed)
	}
	if m.stored.Money {
		for _, sharer := range o.sharers(m) {
			balance.Rules = append(balance.Rules, sharer.name)
		}
	}
	return balance
}

// Balances lists an account's balances, also those under rules that the policy no longer has.
func (o *Operator) Balances(ctx context.Context, account string) ([]Balance, error) {
	err := o.checkAccount(account)
	if err != nil {
		return nil, err
	}
	if o.books() == nil {
		return nil, books.ErrNone
	}
	err = o.flush(ctx)
	if err != nil {
		return nil, err
	}
	known, err := o.books().Balances(ctx, []string{account}, o.gate.Keeper().Now())
	if err != nil {
		return nil, err
	}
	balances := []Balance{}
	for _, stored := range known {
		// The store adds the reserves in flight.
		stored, err = o.gate.Keeper().Refresh(ctx, stored.BalanceID)
		if err != nil {
			return nil, err
		}
		m := storedMeter(o.gate.Policy(), stored.Meter)
		if stored.Money {
			m = o.walletMeter()
		}
		balance := o.balanceOf(m, &stored)
		for _, part := range stored.Lapsing {
			balance.Lapsing = append(balance.Lapsing, Lapsing{Amount: m.amount(part.Amount), Expires: part.Expires})
		}
		balances = append(balances, balance)
	}
	slices.SortFunc(balances, func(a, b Balance) int { return strings.Compare(a.sortKey(), b.sortKey()) })
	return balances, nil
}

// sortKey puts the plan's balance first, then the wallet, and then those of rules.
func (b Balance) sortKey() string {
	switch {
	case b.Meter == history.PlanMeter:
		return ""
	case b.Money:
		return " "
	}
	return strings.ToLower(b.Meter)
}
