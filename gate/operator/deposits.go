package operator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/internal/invalid"
	"github.com/plangate/plangate/internal/keytext"
	"github.com/plangate/plangate/internal/timetext"
	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/plans/parsed"
)

// NewDeposit is credit to add.
type NewDeposit struct {
	Account keys.Text `json:"account"`
	Rule    string    `json:"rule,omitempty" doc:"Any rule that counts money names the wallet, and so does wallet. The plan unless given."`
	Amount  keys.Text `json:"amount" doc:"In the unit of the plan or rule. A negative one corrects."`
	ID      keys.Text `json:"id" doc:"Your reference, up to 200 bytes. It counts once for each balance."`
	Expires keys.Text `json:"expires,omitempty" doc:"When the unused part lapses: a date, a time, or a length such as 14d."`
}

// Deposited is the balance after a NewDeposit.
type Deposited struct {
	Balance
	Before   Balance `json:"-"`
	Repeated bool    `json:"repeated" doc:"The id had been used before, so nothing was added now."`
	Warning  string  `json:"warning,omitempty" doc:"Why the account's requests do not draw on the balance, or what else to know."`
}

// AddCredit makes a deposit, unless one with its ID was made before. So after an
// error it is safe to call again.
func (o *Operator) AddCredit(ctx context.Context, given NewDeposit) (Deposited, error) {
	account := string(given.Account)
	m, deposit, err := o.readDeposit(given)
	if err != nil {
		return Deposited{}, err
	}
	own, err := o.planOf(ctx, account)
	if err != nil {
		return Deposited{}, err
	}
	var result Deposited
	if deposit.Amount > 0 {
		result.Warning, err = o.checkCreditIsDrawn(ctx, account, own, m)
		if err != nil {
			return Deposited{}, err
		}
	}
	err = o.books().CheckLasting()
	if err != nil {
		return Deposited{}, err
	}

	// Credit pays for overage from now on, so the overage so far must be in the books first.
	catchUp := o.flush
	if o.hasOverage(own, m) {
		catchUp = o.syncIfAble
	}
	err = catchUp(ctx)
	if err != nil {
		return Deposited{}, err
	}
	id := books.BalanceID{Account: account, Meter: m.stored.Balance()}
	deposit.At = o.gate.Keeper().Now()
	isNew, err := o.books().Deposit(ctx, id, deposit)
	if errors.Is(err, books.ErrDepositDiffers) || errors.Is(err, books.ErrTooMuchCredit) {
		return Deposited{}, invalid.Error{Err: err}
	}
	if err != nil {
		return Deposited{}, err
	}

	after, err := o.gate.Keeper().Refresh(ctx, id)
	if err != nil {
		return Deposited{}, err
	}
	before := after
	if isNew {
		before.Added -= deposit.Amount
	}
	result.Before = o.balanceOf(m, &before)
	result.Balance = o.balanceOf(m, &after)
	result.Repeated = !isNew
	return result, nil
}

// readExpiry reads a time that is yet to come, or a length from now.
func readExpiry(text string) (time.Time, error) {
	expires, err := timetext.ParseTime(text)
	length, lengthErr := timetext.ParseDuration(text)
	if err != nil && lengthErr != nil {
		return expires, invalid.Errorf("expires %.40q: %w, or a length as 14d", text, err)
	}
	if err != nil {
		expires = time.Now().Add(length)
	}
	if !expires.After(time.Now()) {
		return expires, invalid.Errorf("expires %.40q is in the past", text)
	}
	return expires.UTC().Truncate(time.Millisecond), nil
}

func (o *Operator) readDeposit(given NewDeposit) (meter, books.Deposit, error) {
	deposit := books.Deposit{ID: strings.TrimSpace(string(given.ID))}
	m, err := o.findBalance(string(given.Account), given.Rule)
	if err != nil {
		return m, deposit, err
	}
	deposit.Amount, err = m.parse(string(given.Amount))
	if err != nil && given.Rule == "" {
		return m, deposit, invalid.Errorf("%w%s", err, o.rulesWithCredit(nil))
	}
	if err != nil {
		return m, deposit, err
	}
	if strings.TrimSpace(string(given.Expires)) != "" {
		deposit.Expires, err = readExpiry(string(given.Expires))
		if err != nil {
			return m, deposit, err
		}
	}
	err = deposit.Validate()
	if err != nil {
		return m, deposit, invalid.Error{Err: err}
	}
	if keytext.CheckAccount(deposit.ID) != nil {
		return m, deposit, invalid.Errorf("an id is text on one line, with no tab")
	}
	return m, deposit, nil
}

// checkCreditIsDrawn refuses a balance that no plan would ever draw on. It warns
// of one that the account's plan of today does not.
func (o *Operator) checkCreditIsDrawn(ctx context.Context, account string, own *parsed.Plan, m meter) (warning string, err error) {
	children, err := o.manager().Children(ctx, account)
	if err != nil {
		return "", err
	}
	switch {
	case !o.anyPlanDrawsCredit(own, m):
		return "", invalid.Errorf("no limit of %s has a beyond, so nothing would draw on this balance%s", m, o.rulesWithCredit(own))
	case len(children) > 0:
		// The balance pays for those below the account, whatever its own plan says.
	case own == nil:
		return unknownAccount(account), nil
	case !o.drawsCredit(own, m):
		return fmt.Sprintf("For this account, no limit of %s has a beyond, so the balance waits until one does.", m), nil
	}
	return "", nil
}

// rulesWithCredit ends a message with the rules that the operator may have meant.
func (o *Operator) rulesWithCredit(own *parsed.Plan) string {
	var names []string
	policy := o.gate.Policy()
	for _, rule := range policy.Rules {
		if o.anyPlanDrawsCredit(own, meterOfRule(policy, rule)) {
			names = append(names, rule.Name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	return "; name the rule that does draw on credit: " + strings.Join(names, " or ")
}

// Deposit is one addition to a balance, or one correction.
type Deposit struct {
	Meter   string      `json:"meter"`
	ID      string      `json:"id"`
	Amount  json.Number `json:"amount"`
	At      time.Time   `json:"at"`
	Expires time.Time   `json:"expires,omitzero" doc:"When its unused part lapses."`
}

// Deposits lists, by ID, the deposits to the balance that a NewDeposit with the same rule would go to.
func (o *Operator) Deposits(ctx context.Context, account, rule string, paging Paging) (Page[Deposit], error) {
	var page Page[Deposit]
	m, err := o.findBalance(account, rule)
	if err != nil {
		return page, err
	}
	if o.books() == nil {
		return page, books.ErrNone
	}
	id := books.BalanceID{Account: account, Meter: m.stored.Balance()}
	deposits, err := o.books().Deposits(ctx, id, books.Text(paging.After), paging.Limit+1)
	if len(deposits) > paging.Limit {
		deposits = deposits[:paging.Limit]
		page.Next = deposits[paging.Limit-1].ID
	}
	for _, deposit := range deposits {
		page.Items = append(page.Items, Deposit{
			Meter: m.name, ID: deposit.ID, Amount: m.amount(deposit.Amount), At: deposit.At, Expires: deposit.Expires,
		})
	}
	return page, err
}
