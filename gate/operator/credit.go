package operator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/gate/internal/records"
	"github.com/plangate/plangate/internal/invalid"
	"github.com/plangate/plangate/internal/keytext"
	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// Balance is an account's credit under its plan or a rule, in that one's unit.
type Balance struct {
	Account string      `json:"account"`
	Meter   string      `json:"meter" doc:"plan, or a rule's name."`
	Added   json.Number `json:"added" doc:"The sum of the deposits."`
	Used    json.Number `json:"used" doc:"Includes the reserves in flight."`
	Left    json.Number `json:"left"`
	Money   bool        `json:"money,omitempty"`
}

func balanceOf(account string, m meter, stored store.Balance) Balance {
	return Balance{
		Account: account,
		Meter:   m.name,
		Added:   m.amount(stored.Added),
		Used:    m.amount(stored.Used),
		Left:    m.amount(stored.Left()),
		Money:   m.isMoney,
	}
}

// NewDeposit is credit to add.
type NewDeposit struct {
	Account keys.Text `json:"account"`
	Rule    string    `json:"rule,omitempty" doc:"The plan unless given."`
	Amount  keys.Text `json:"amount" doc:"In the unit of the plan or rule. A negative one corrects."`
	ID      keys.Text `json:"id" doc:"Your reference, up to 200 bytes. It counts once for each balance."`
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
	var result Deposited
	if deposit.Amount > 0 {
		result.Warning, err = o.checkCreditIsDrawn(ctx, account, m)
		if err != nil {
			return Deposited{}, err
		}
	}
	after, isNew, err := o.manager().AddCredit(ctx, o.names().Credit(account, m.stored), deposit)
	if errors.Is(err, store.ErrDepositDiffers) || errors.Is(err, store.ErrTooMuchCredit) {
		return Deposited{}, invalid.Error{Err: err}
	}
	if errors.Is(err, keys.ErrNotCopied) {
		result.Warning = err.Error()
	} else if err != nil {
		return Deposited{}, err
	}
	before := after
	if isNew {
		before.Added -= deposit.Amount
	}
	result.Before = balanceOf(account, m, before)
	result.Balance = balanceOf(account, m, after)
	result.Repeated = !isNew
	return result, nil
}

func (o *Operator) readDeposit(given NewDeposit) (meter, store.Deposit, error) {
	deposit := store.Deposit{ID: strings.TrimSpace(string(given.ID))}
	err := o.checkAccount(string(given.Account))
	if err != nil {
		return meter{}, deposit, err
	}
	m, err := findMeter(o.gate.Policy(), given.Rule)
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
	err = deposit.Validate()
	if err != nil {
		return m, deposit, invalid.Error{Err: err}
	}
	if keytext.CheckAccount(deposit.ID) != nil {
		return m, deposit, invalid.Errorf("an id is text on one line, with no tab")
	}
	return m, deposit, nil
}

// drawsCredit reports whether a plan has a limit on a meter that draws on its balance.
func drawsCredit(plan *parsed.Plan, m meter) bool {
	return m.termsIn(plan).Beyond() == store.BeyondCredit
}

// anyPlanDrawsCredit asks the policy's plans, and an account's own, which may be nil.
func (o *Operator) anyPlanDrawsCredit(own *parsed.Plan, m meter) bool {
	if own != nil && drawsCredit(own, m) {
		return true
	}
	return slices.ContainsFunc(o.gate.Policy().Plans, func(plan *parsed.Plan) bool { return drawsCredit(plan, m) })
}

// checkCreditIsDrawn refuses a balance that no plan would ever draw on. It warns
// of one that the account's plan of today does not.
func (o *Operator) checkCreditIsDrawn(ctx context.Context, account string, m meter) (warning string, err error) {
	grant, err := o.gate.Keys().GrantOf(ctx, account)
	if err != nil {
		return "", err
	}
	var own *parsed.Plan
	if grant != nil {
		own = grant.Plan
	}
	switch {
	case !o.anyPlanDrawsCredit(own, m):
		return "", invalid.Errorf("no limit of %s has beyond: credit, so nothing would draw on this balance%s", m, o.rulesWithCredit(own))
	case own == nil:
		return unknownAccount(account), nil
	case !drawsCredit(own, m):
		return fmt.Sprintf("For this account, no limit of %s has beyond: credit, so the balance waits until one does.", m), nil
	}
	return "", nil
}

// rulesWithCredit ends a message with the rules that the operator may have meant.
func (o *Operator) rulesWithCredit(own *parsed.Plan) string {
	var names []string
	for _, rule := range o.gate.Policy().Rules {
		if o.anyPlanDrawsCredit(own, meterOfRule(rule)) {
			names = append(names, rule.Name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	return "; name the rule that does draw on credit: " + strings.Join(names, " or ")
}

// Balances lists an account's balances, also those under rules that the policy no longer has.
func (o *Operator) Balances(ctx context.Context, account string) ([]Balance, error) {
	err := o.checkAccount(account)
	if err != nil {
		return nil, err
	}
	ofPlan := o.names().Credit(account, records.Plan)
	names, err := o.store.Names(ctx, ofPlan.Name, "", namesPerRead)
	if err != nil {
		return nil, err
	}
	balances := []Balance{}
	for _, name := range names {
		stored := strings.TrimPrefix(strings.TrimPrefix(name, ofPlan.Name), ":")
		balance, err := o.store.Balance(ctx, store.Key{Name: name, Class: ofPlan.Class})
		if err != nil {
			return nil, err
		}
		balances = append(balances, balanceOf(account, storedMeter(o.gate.Policy(), stored), balance))
	}
	return balances, nil
}

// Deposit is one addition to a balance, or one correction.
type Deposit struct {
	Meter  string      `json:"meter"`
	ID     string      `json:"id"`
	Amount json.Number `json:"amount"`
	At     time.Time   `json:"at"`
}

// Deposits lists, by ID, the deposits to an account's balance under a rule, or under its plan for "".
func (o *Operator) Deposits(ctx context.Context, account, rule string, paging Paging) (Page[Deposit], error) {
	var page Page[Deposit]
	err := o.checkAccount(account)
	if err != nil {
		return page, err
	}
	m, err := findMeter(o.gate.Policy(), rule)
	if err != nil {
		return page, err
	}
	deposits, err := o.store.Deposits(ctx, o.names().Credit(account, m.stored), paging.After, paging.Limit+1)
	if len(deposits) > paging.Limit {
		deposits = deposits[:paging.Limit]
		page.Next = deposits[paging.Limit-1].ID
	}
	for _, deposit := range deposits {
		page.Items = append(page.Items, Deposit{Meter: m.name, ID: deposit.ID, Amount: m.amount(deposit.Amount), At: deposit.At.UTC()})
	}
	return page, err
}
