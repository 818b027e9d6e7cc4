package records

import (
	"strings"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// These stand in place of a rule's name.
const (
	// credit has an account's balance under its plan or, followed by ":" and a rule, under that rule.
	credit = "@credit"
	// wallet has the balance of all rules that count money.
	wallet = credit + ":@money"
)

// MeterOf is the books' name for a rule, or for the plan if that is nil.
func MeterOf(rule *parsed.Rule) books.Meter {
	if rule == nil {
		return books.Meter{}
	}
	return books.Meter{Rule: strings.ToLower(rule.Name), Money: rule.Money}
}

// Credit names the record of the balance that pays for an account's use of a meter.
func (n Names) Credit(account string, meter books.Meter) store.Key {
	switch {
	case meter.Money:
		return n.Account(account, wallet)
	case meter.Rule == Plan:
		return n.Account(account, credit)
	}
	return n.Account(account, credit+":"+meter.Rule)
}

// Funds and then a rule stand in place of that rule's name in the record that Names.Funds names.
const Funds = "@funds:"

// Funds names the record that counts what a parent with no beyond of its own has paid for its children.
func (n Names) Funds(account string, meter books.Meter) store.Key {
	return n.Account(account, Funds+meter.Rule)
}

// Use names a record that counts nothing. It holds a request whose amount only the books will get, so that it is settled once.
func (n Names) Use(account string, meter books.Meter) store.Key {
	return n.Account(account, "@holds:"+meter.Rule)
}

// Balance names the record of a balance.
func Balance(namespace string, id books.BalanceID) store.Key {
	return Names{namespace: namespace}.Credit(id.Account, id.Meter)
}

// ParseBalance reports false for a record that is no balance.
func ParseBalance(name string) (books.BalanceID, bool) {
	owner, _ := Parse(name)
	if owner.Rule == wallet {
		return books.BalanceID{Account: owner.Account, Meter: books.Wallet}, true
	}
	rule, isBalance := strings.CutPrefix(owner.Rule, credit)
	return books.BalanceID{Account: owner.Account, Meter: books.Meter{Rule: strings.TrimPrefix(rule, ":")}}, isBalance
}

// IsOfAccount reports whether a record belongs to an account.
func IsOfAccount(key store.Key) bool {
	return strings.HasPrefix(store.Owner(key.Name), store.AccountOwner)
}

// IsCountedInBooks reports whether the books count one limit of a charge, and so can rebuild it.
func IsCountedInBooks(charge *store.Charge, limit *store.Limit) bool {
	// A client can make up values without end, so of their records only those by model are kept, which have a label.
	isMadeUp := charge.Record.Class == store.ByAccount && charge.Label == "" && limit.Beyond == store.BeyondRefuse
	return books.IsCounted(*limit) && !isMadeUp && IsOfAccount(charge.Record)
}
