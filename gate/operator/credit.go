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
	"github.com/plangate/plangate/gate/internal/wallet"
	"github.com/plangate/plangate/internal/invalid"
	"github.com/plangate/plangate/internal/keytext"
	"github.com/plangate/plangate/internal/timetext"
	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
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

func (o *Operator) balanceOf(account string, m meter, stored store.Balance) Balance {
	balance := Balance{
		Account: account,
		Meter:   m.name,
		Added:   m.amount(stored.Added),
		Used:    m.amount(stored.Used),
		Left:    m.amount(stored.Left()),
		Money:   m.isMoney,
	}
	if stored.Lapsed != 0 {
		balance.Lapsed = m.amount(stored.Lapsed)
	}
	if m.isMoney {
		for _, sharer := range o.sharers(m) {
			balance.Rules = append(balance.Rules, sharer.name)
		}
	}
	return balance
}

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
	var result Deposited
	if deposit.Amount > 0 {
		result.Warning, err = o.checkCreditIsDrawn(ctx, account, m)
		if err != nil {
			return Deposited{}, err
		}
	}
	after, isNew, err := o.deposit(ctx, o.names().Credit(account, m.stored), deposit)
	if errors.Is(err, store.ErrDepositDiffers) || errors.Is(err, store.ErrTooMuchCredit) || errors.Is(err, store.ErrTooManyLots) {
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
	result.Before = o.balanceOf(account, m, before)
	result.Balance = o.balanceOf(account, m, after)
	result.Repeated = !isNew
	return result, nil
}

// deposit counts an id once, also if it went to a balance that has been carried into the wallet.
func (o *Operator) deposit(ctx context.Context, key store.Key, deposit store.Deposit) (after store.Balance, isNew bool, err error) {
	earlier, err := o.carry(ctx, key)
	if err != nil {
		return after, false, err
	}
	repeats, err := earlier.Repeats(ctx, o.store, deposit)
	if err != nil {
		return after, false, err
	}
	if repeats {
		after, err = o.store.Balance(ctx, key)
	} else {
		after, isNew, err = o.manager().AddCredit(ctx, key, deposit)
	}
	return earlier.With(after), isNew, err
}

// carry brings a wallet up to date. Any other balance has no earlier ones.
func (o *Operator) carry(ctx context.Context, key store.Key) (wallet.Earlier, error) {
	if !records.IsWallet(key) {
		return wallet.Earlier{}, nil
	}
	return wallet.Carry(ctx, o.store, key)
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

func (o *Operator) readDeposit(given NewDeposit) (meter, store.Deposit, error) {
	deposit := store.Deposit{ID: strings.TrimSpace(string(given.ID))}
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
	if wallet.IsCarried(deposit.ID) || strings.HasPrefix(deposit.ID, keys.RestoredDepositID) {
		return m, deposit, invalid.Errorf("the id %.64q is of a kind that plangate keeps for itself", deposit.ID)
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
func (o *Operator) checkCreditIsDrawn(ctx context.Context, account string, m meter) (warning string, err error) {
	own, err := o.planOf(ctx, account)
	if err != nil {
		return "", err
	}
	switch {
	case !o.anyPlanDrawsCredit(own, m):
		return "", invalid.Errorf("no limit of %s has a beyond, so nothing would draw on this balance%s", m, o.rulesWithCredit(own))
	case len(o.manager().Children(account)) > 0:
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
		key := store.Key{Name: name, Class: ofPlan.Class}
		m := storedMeter(o.gate.Policy(), strings.TrimPrefix(strings.TrimPrefix(name, ofPlan.Name), ":"))
		if m.isMoney || records.IsWallet(key) {
			m = o.walletMeter()
		}
		if m.isMoney && slices.ContainsFunc(balances, func(b Balance) bool { return b.Money }) {
			continue
		}
		balance, err := o.readBalance(ctx, account, m)
		if err != nil {
			return nil, err
		}
		balances = append(balances, balance)
	}
	return balances, nil
}

func (o *Operator) readBalance(ctx context.Context, account string, m meter) (Balance, error) {
	key := o.names().Credit(account, m.stored)
	earlier, err := o.carry(ctx, key)
	if err != nil {
		return Balance{}, err
	}
	data, err := o.store.Read(ctx, []string{key.Name})
	if err != nil {
		return Balance{}, err
	}
	now := time.Now()
	stored, err := ledger.ReadBalance(data[0], now)
	if err != nil {
		return Balance{}, err
	}
	balance := o.balanceOf(account, m, earlier.With(stored))
	parts, err := ledger.ReadLapsing(data[0], now)
	for _, part := range parts {
		balance.Lapsing = append(balance.Lapsing, Lapsing{Amount: m.amount(part.Amount), Expires: part.Expires.UTC()})
	}
	return balance, err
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
	key := o.names().Credit(account, m.stored)
	earlier, err := o.carry(ctx, key)
	if err != nil {
		return page, err
	}
	var deposits []store.Deposit
	for _, record := range append(earlier.Records, key) {
		more, err := o.store.Deposits(ctx, record, paging.After, paging.Limit+1)
		if err != nil {
			return page, err
		}
		deposits = append(deposits, more...)
	}
	slices.SortStableFunc(deposits, func(a, b store.Deposit) int { return strings.Compare(a.ID, b.ID) })
	if len(deposits) > paging.Limit {
		page.Next = deposits[paging.Limit-1].ID
	}
	for _, deposit := range deposits {
		// Earlier balances may each have had an id, and those stay on one page.
		isOnPage := page.Next == "" || deposit.ID <= page.Next
		if isOnPage && !wallet.IsCarried(deposit.ID) {
			page.Items = append(page.Items, Deposit{
				Meter: m.name, ID: deposit.ID, Amount: m.amount(deposit.Amount), At: deposit.At.UTC(), Expires: deposit.Expires.UTC(),
			})
		}
	}
	return page, nil
}
