package keys

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/internal/invalid"
	"github.com/plangate/plangate/internal/keytext"
	"github.com/plangate/plangate/internal/timetext"
	"github.com/plangate/plangate/plans/parsed"
)

// AccountEdit has the fields of an account to change. Those that are nil stay, and "" clears one.
type AccountEdit struct {
	Plan        *Text `json:"plan,omitempty"`
	Limits      *Text `json:"limits,omitempty" doc:"As a static key has them."`
	Rules       *Text `json:"rules,omitempty" doc:"Limits by rule name."`
	Cap         *Text `json:"cap,omitempty" doc:"A further limit on all of its keys together: money if it is a decimal, such as 30.00/month."`
	Allow       *Text `json:"allow,omitempty" doc:"What it may call: models, paths, methods, origins and addresses."`
	Until       *Text `json:"until,omitempty" doc:"Makes these limits and rules a raise, which ends then: a date, a time, or a length such as 7d. By itself, it moves their end."`
	Renews      *Text `json:"renews,omitempty" doc:"A date."`
	Parent      *Text `json:"parent,omitempty" doc:"An account that each request is also charged to."`
	PriceFactor *Text `json:"price_factor,omitempty" doc:"Replaces the plan's, which multiplies the cost of a call to a language model."`
	Weight      *Text `json:"weight,omitempty" doc:"Replaces the plan's, by which waiting callers share a counter."`
	// UnpaidOnly refuses, with a PaidError, a raise of a limit that stands for money.
	UnpaidOnly bool `json:"-"`
}

// applyTo changes a record, without checking the values.
func (edit AccountEdit) applyTo(account *Account) error {
	account.Plan.set(edit.Plan)
	account.Cap.set(edit.Cap)
	account.Allow.set(edit.Allow)
	account.Renews.set(edit.Renews)
	account.Parent.set(edit.Parent)
	account.PriceFactor.set(edit.PriceFactor)
	account.Weight.set(edit.Weight)
	return edit.applyLimits(account)
}

// SetAccount changes an account's record, and makes one if there is none. Its usage stays.
func (m *Manager) SetAccount(ctx context.Context, name string, edit AccountEdit) (Change[Account], error) {
	if edit == (AccountEdit{}) {
		return Change[Account]{}, invalid.Errorf("name a field to change")
	}
	return m.changeAccount(ctx, name, func(account *Account) ([]books.Account, error) {
		var err error
		edit.Until, err = futureTime(edit.Until)
		if err != nil {
			return nil, invalid.Error{Err: err}
		}
		before := *account
		err = edit.applyTo(account)
		if err != nil {
			return nil, invalid.Error{Err: err}
		}
		if edit.UnpaidOnly {
			err = m.checkUnpaid(ctx, &before, edit.raise())
			if err != nil {
				return nil, err
			}
		}
		err = m.checkAccount(ctx, account, edit)
		if err != nil {
			return nil, err
		}
		if edit.Parent == nil || account.Parent == "" {
			return nil, nil
		}
		return m.checkParents(ctx, account)
	})
}

// futureTime returns an edit's until, a time or a length from now, as records hold it. nil and "" stay as they are.
func futureTime(until *Text) (*Text, error) {
	if until == nil || *until == "" {
		return until, nil
	}
	length, err := timetext.ParseDuration(string(*until))
	if err == nil {
		return new(timeText(time.Now().Add(length))), nil
	}
	end, err := until.time("until")
	if err != nil {
		return nil, fmt.Errorf("%w, or a length as 7d", err)
	}
	if !end.Truncate(time.Second).After(time.Now()) {
		return nil, errors.New("until is in the past; a date means the start of that day, in UTC")
	}
	return new(timeText(end)), nil
}

// Suspend makes an account's requests, and those of the accounts below it, get
// 402 with a reason.
func (m *Manager) Suspend(ctx context.Context, name string, reason Text) (Change[Account], error) {
	if reason == "" || keytext.CheckAccount(string(reason)) != nil {
		return Change[Account]{}, invalid.Errorf("give a reason, which the account's callers will see: up to 200 bytes, on one line")
	}
	return m.changeAccount(ctx, name, func(account *Account) ([]books.Account, error) {
		account.Suspended = reason
		return nil, nil
	})
}

// Resume ends an account's suspension.
func (m *Manager) Resume(ctx context.Context, name string) (Change[Account], error) {
	return m.changeAccount(ctx, name, func(account *Account) ([]books.Account, error) {
		account.Suspended = ""
		return nil, nil
	})
}

// Account returns an account's record, which is empty if it has none.
func (m *Manager) Account(ctx context.Context, name string) (*Account, error) {
	account, _, err := m.readAccount(ctx, name)
	return account, err
}

// Children returns the accounts whose parent is this one, in order.
func (m *Manager) Children(ctx context.Context, name string) ([]string, error) {
	if m.books == nil {
		return nil, nil
	}
	return m.books.Children(ctx, name)
}

// readAccount also returns the account's row, as the books have it.
func (m *Manager) readAccount(ctx context.Context, name string) (account *Account, old books.Account, err error) {
	if strings.TrimSpace(name) == "" {
		return nil, old, invalid.Errorf("name an account")
	}
	err = keytext.CheckAccount(name)
	if err != nil {
		return nil, old, invalid.Error{Err: err}
	}
	old.Name = name
	if m.books != nil {
		old, err = m.books.Account(ctx, name)
		if err != nil {
			return nil, old, err
		}
	}
	account, err = accountOf(old)
	return account, old, err
}

// changeAccount stores a record as change leaves it, with the other rows that change returns.
func (m *Manager) changeAccount(ctx context.Context, name string, change func(*Account) ([]books.Account, error)) (Change[Account], error) {
	var changed Change[Account]
	err := m.transact(ctx, func() error {
		account, old, err := m.readAccount(ctx, name)
		if err != nil {
			return err
		}
		before := *account
		others, err := change(account)
		changed = Change[Account]{Old: &before, New: account}
		if err != nil || account.Equal(&before) {
			return err
		}
		row := account.Row()
		row.Changed = old.Changed
		return m.books.Save(ctx, books.Rows{Accounts: append(others, row)})
	})
	return changed, err
}

// checkAccount normalizes a record, and checks it against the policy and the account's keys.
func (m *Manager) checkAccount(ctx context.Context, account *Account, edit AccountEdit) error {
	err := account.Renews.normalizeDate("renews")
	if err != nil {
		return invalid.Error{Err: err}
	}
	d := m.directory
	key, _, err := d.leadingKey(ctx, account.Name)
	if err != nil {
		return err
	}
	own, err := d.buildPlan(account.recipe(key))
	if err != nil {
		return invalid.Error{Err: err}
	}
	if account.Plan != "" {
		account.Plan = Text(own.plan.Name)
	}
	err = m.checkNewOfAccount(ctx, account, edit)
	if err != nil {
		return err
	}
	if edit.Rules == nil {
		return nil
	}
	// Only the rules that are typed now must be in the policy.
	own, err = d.buildPlan(planRecipe{name: own.plan.Name, account: parsed.Overrides{Rules: string(*edit.Rules)}})
	err = cmp.Or(err, own.droppedRuleError())
	if err != nil {
		return invalid.Error{Err: err}
	}
	return nil
}
