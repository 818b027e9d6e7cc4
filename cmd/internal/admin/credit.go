package admin

import (
	"net/http"
	"slices"
	"strings"

	"github.com/plangate/plangate/cmd/internal/audit"
	"github.com/plangate/plangate/gate/operator"
	"github.com/plangate/plangate/keys"
)

func (a *API) listBalances(r *http.Request) (Page[operator.Balance], error) {
	balances, err := a.operator.Balances(r.Context(), r.URL.Query().Get("account"))
	if rule := strings.TrimSpace(r.URL.Query().Get("rule")); rule != "" {
		balances = slices.DeleteFunc(balances, func(b operator.Balance) bool { return !strings.EqualFold(b.Meter, rule) })
	}
	return newPage(balances, ""), err
}

// maxDepositPage is the most deposits on a page.
const maxDepositPage = 10_000

func (a *API) listDeposits(r *http.Request) (Page[operator.Deposit], error) {
	paging, err := readPaging(r, maxDepositPage)
	if err != nil {
		return Page[operator.Deposit]{}, err
	}
	query := r.URL.Query()
	return pageOf(a.operator.Deposits(r.Context(), query.Get("account"), query.Get("rule"), paging))
}

// NewDeposit is credit to add. In JSON, its amount and id may be numbers or strings.
type NewDeposit struct {
	AccountName
	// Rule is empty for the plan.
	Rule   string    `json:"rule,omitempty"`
	Amount keys.Text `json:"amount"`
	ID     keys.Text `json:"id"`
}

// Deposited answers a NewDeposit with the balance.
type Deposited struct {
	operator.Balance
	// Repeated says that the id had been used before, so that nothing was added now.
	Repeated bool   `json:"repeated"`
	Warning  string `json:"warning,omitempty"`
}

// balanceAfterDeposit is what the audit trail keeps of a deposit.
type balanceAfterDeposit struct {
	operator.Balance
	ID     keys.Text `json:"id"`
	Amount keys.Text `json:"amount"`
}

func (a *API) addCredit(r *http.Request, given NewDeposit) (Deposited, error) {
	account := string(given.Account)
	deposit := operator.NewDeposit{Account: account, Rule: given.Rule, Amount: string(given.Amount), ID: string(given.ID)}
	result, err := a.operator.AddCredit(r.Context(), deposit)
	if err != nil {
		return Deposited{}, err
	}
	if result.IsNew {
		after := balanceAfterDeposit{Balance: result.After, ID: given.ID, Amount: given.Amount}
		a.record(r, audit.Entry{Action: "add credit", Account: account, Old: audit.Value(result.Before), New: audit.Value(after)})
	}
	return Deposited{Balance: result.After, Repeated: !result.IsNew, Warning: result.Warning}, nil
}
