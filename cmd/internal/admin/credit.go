package admin

import (
	"net/http"
	"slices"
	"strings"

	"github.com/plangate/plangate/cmd/internal/audit"
	"github.com/plangate/plangate/gate/operator"
	"github.com/plangate/plangate/keys"
)

// BalanceQuery picks an account's balances.
type BalanceQuery struct {
	OneAccount
	Rule string `json:"rule,omitempty" doc:"Only this rule's, plan for the plan's, or wallet."`
}

func (a *API) listBalances(r *http.Request, given BalanceQuery) (operator.Page[operator.Balance], error) {
	balances, err := a.operator.Balances(r.Context(), given.Account)
	if rule := strings.TrimSpace(given.Rule); rule != "" {
		balances = slices.DeleteFunc(balances, func(b operator.Balance) bool { return !b.IsNamed(rule) })
	}
	return newPage(balances, ""), err
}

// maxDepositPage is the most deposits on a page.
const maxDepositPage = 10_000

// DepositQuery picks the deposits to one balance.
type DepositQuery struct {
	OneAccount
	Rule string `json:"rule,omitempty" doc:"The balance's rule, or wallet; the plan unless given."`
	Paging
}

func (a *API) listDeposits(r *http.Request, given DepositQuery) (operator.Page[operator.Deposit], error) {
	paging, err := given.read(maxDepositPage)
	if err != nil {
		return operator.Page[operator.Deposit]{}, err
	}
	return pageOf(a.operator.Deposits(r.Context(), given.Account, given.Rule, paging))
}

// balanceAfterDeposit is what the audit trail keeps of a deposit.
type balanceAfterDeposit struct {
	operator.Balance
	ID      keys.Text `json:"id"`
	Amount  keys.Text `json:"amount"`
	Expires keys.Text `json:"expires,omitempty"`
}

func (a *API) addCredit(r *http.Request, given operator.NewDeposit) (operator.Deposited, error) {
	result, err := a.operator.AddCredit(r.Context(), given)
	if err == nil && !result.Repeated {
		after := balanceAfterDeposit{Balance: result.Balance, ID: given.ID, Amount: given.Amount, Expires: given.Expires}
		a.record(r, audit.Entry{Action: "add credit", Account: result.Account, Old: audit.Value(result.Before), New: audit.Value(after)})
	}
	return result, err
}
