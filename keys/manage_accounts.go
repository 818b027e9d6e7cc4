package keys

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/internal/keytext"
	"github.com/plangate/plangate/internal/money"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// AccountEdit has the fields of an account to change. Those that are nil stay, and "" clears one.
type AccountEdit struct {
	Plan   *Text `json:"plan,omitempty"`
	Limits *Text `json:"limits,omitempty"`
	Rules  *Text `json:"rules,omitempty"`
	// Until makes Limits and Rules temporary: when they end, the account has its
	// earlier ones again. By itself, it moves the end of the account's limits.
	Until  *Text `json:"until,omitempty"`
	Renews *Text `json:"renews,omitempty"`
	Parent *Text `json:"parent,omitempty"`
}

// applyTo changes a record, without checking the values.
func (edit AccountEdit) applyTo(account *Account) error {
	account.Plan.set(edit.Plan)
	account.Renews.set(edit.Renews)
	account.Parent.set(edit.Parent)

	temporary := &account.Temporary
	givesLimits := edit.Limits != nil || edit.Rules != nil
	givesEnd := edit.Until != nil && *edit.Until != ""
	switch {
	case givesLimits && givesEnd:
		temporary.Limits.set(edit.Limits)
		temporary.Rules.set(edit.Rules)
	case givesLimits:
		// The latest word counts, so temporary limits must not hide these.
		if edit.Limits != nil {
			account.Limits = *edit.Limits
			temporary.Limits = ""
		}
		if edit.Rules != nil {
			account.Rules = *edit.Rules
			temporary.Rules = ""
		}
	case givesEnd && *temporary == Temporary{}:
		*temporary = Temporary{Limits: account.Limits, Rules: account.Rules}
		account.Limits = ""
		account.Rules = ""
	case edit.Until != nil && !givesEnd:
		account.Limits = cmp.Or(temporary.Limits, account.Limits)
		account.Rules = cmp.Or(temporary.Rules, account.Rules)
		*temporary = Temporary{}
	}

	hasTemporary := temporary.Limits != "" || temporary.Rules != ""
	switch {
	case givesEnd && !hasTemporary:
		return errors.New("until ends an account's limits and rules, so give some; a plan does not end by itself")
	case givesEnd:
		temporary.Until = *edit.Until
	case !hasTemporary:
		*temporary = Temporary{}
	}
	return nil
}

// SetAccount changes an account's record, and makes one if there is none. Its usage stays.
func (m *Manager) SetAccount(ctx context.Context, name string, edit AccountEdit) (*Account, error) {
	if edit == (AccountEdit{}) {
		return nil, invalidf("name a field to change")
	}
	if err := m.CheckDurable(ctx); err != nil {
		return nil, err
	}
	return m.changeAccount(ctx, name, func(account *Account) ([]store.Write, error) {
		if err := edit.applyTo(account); err != nil {
			return nil, InvalidError{err}
		}
		if err := m.checkAccount(ctx, account, edit); err != nil {
			return nil, err
		}
		if edit.Parent == nil || account.Parent == "" {
			return nil, nil
		}
		return m.checkParents(ctx, account)
	})
}

// Suspend makes an account's requests, and those of the accounts below it, get
// 402 with a reason. Like a revocation, it works on any vault.
func (m *Manager) Suspend(ctx context.Context, name string, reason Text) (*Account, error) {
	if reason == "" || keytext.CheckAccount(string(reason)) != nil {
		return nil, invalidf("give a reason, which the account's callers will see: up to 200 bytes, on one line")
	}
	return m.changeAccount(ctx, name, func(account *Account) ([]store.Write, error) {
		account.Suspended = reason
		return nil, nil
	})
}

// Resume ends an account's suspension.
func (m *Manager) Resume(ctx context.Context, name string) (*Account, error) {
	return m.changeAccount(ctx, name, func(account *Account) ([]store.Write, error) {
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
func (m *Manager) Children(name string) []string { return m.mirror.childrenOf(name) }

func (m *Manager) readAccount(ctx context.Context, name string) (account *Account, old revision, err error) {
	if strings.TrimSpace(name) == "" {
		return nil, old, invalidf("name an account")
	}
	if err := keytext.CheckAccount(name); err != nil {
		return nil, old, InvalidError{err}
	}
	if m.mirror.vault != nil {
		old.newest, old.stored, err = m.mirror.read(ctx, accountEntry+name)
		if err != nil {
			return nil, old, err
		}
	}
	account, err = parseAccount(name, old.newest)
	return account, old, err
}

// changeAccount stores a record as change leaves it, with the other writes that change returns.
func (m *Manager) changeAccount(ctx context.Context, name string, change func(*Account) ([]store.Write, error)) (*Account, error) {
	var changed *Account
	err := m.transact(ctx, func() error {
		account, old, err := m.readAccount(ctx, name)
		if err != nil {
			return err
		}
		before := *account
		writes, err := change(account)
		changed = account
		if err != nil || *account == before {
			return err
		}
		writes = append(writes, account.replacing(old))
		names := make([]string, len(writes))
		for i, write := range writes {
			names[i] = write.Name
		}
		return m.mirror.write(ctx, entriesEvent(names), writes...)
	})
	return changed, err
}

// checkAccount normalizes a record, and checks it against the policy and the account's keys.
func (m *Manager) checkAccount(ctx context.Context, account *Account, edit AccountEdit) error {
	err := errors.Join(account.Renews.normalizeDate("renews"), account.Temporary.Until.normalizeTime("until"))
	if err != nil {
		return InvalidError{err}
	}
	if edit.Until != nil && hasPassed(account.Temporary.end()) {
		return invalidf("until is in the past; a date means the start of that day, in UTC")
	}
	d := m.directory
	key, _, err := d.leadingKey(ctx, account.Name)
	if err != nil {
		return err
	}
	own, err := d.buildPlan(account.recipe(key))
	if err != nil {
		return InvalidError{err}
	}
	if account.Plan != "" {
		account.Plan = Text(own.plan.Name)
	}
	if edit.Rules == nil {
		return nil
	}
	// Only the rules that are typed now must be in the policy.
	own, err = d.buildPlan(planRecipe{name: own.plan.Name, account: parsed.Overrides{Rules: string(*edit.Rules)}})
	if err := cmp.Or(err, own.droppedRuleError()); err != nil {
		return InvalidError{err}
	}
	return nil
}

// checkParents refuses a circle, too many levels, and a parent that nothing is
// known of. It returns writes that renew each parent's record. Of two changes
// that are wrong only together, one then meets a conflict, and is checked again.
func (m *Manager) checkParents(ctx context.Context, account *Account) (writes []store.Write, err error) {
	chain := []string{account.Name}
	for name := string(account.Parent); name != ""; {
		if slices.Contains(chain, name) {
			return nil, invalidf("that would make a circle of parents: %s", strings.Join(append(chain, name), " → "))
		}
		chain = append(chain, name)
		parent, old, err := m.readAccount(ctx, name)
		if err != nil {
			return nil, err
		}
		if old.newest == "" {
			_, hasKey, err := m.directory.leadingKey(ctx, name)
			if err != nil {
				return nil, err
			}
			if !hasKey {
				return nil, invalidf("no plan is known for the parent %q; give it a plan or limits first", name)
			}
		}
		writes = append(writes, parent.replacing(old))
		name = string(parent.Parent)
	}
	if err := m.mirror.awaitComplete(ctx); err != nil {
		return nil, err
	}
	if levels := len(chain) - 1 + m.levelsBelow(account.Name, maxParents); levels > maxParents {
		return nil, invalidf("an account may have at most %d levels of parents, and one would then have %d", maxParents, levels)
	}
	return writes, nil
}

// levelsBelow counts the levels of children under an account, up to most.
func (m *Manager) levelsBelow(account string, most int) (levels int) {
	if most == 0 {
		return 0
	}
	for _, child := range m.mirror.childrenOf(account) {
		levels = max(levels, 1+m.levelsBelow(child, most-1))
	}
	return levels
}

// awaitComplete returns once the mirror has every account as of now.
func (m *mirror) awaitComplete(ctx context.Context) error {
	if m.vault == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for {
		if err := m.poll(ctx); err != nil || m.complete.Load() {
			return err
		}
		select {
		case <-ctx.Done():
			return errors.New("this replica is still reading the accounts; try again")
		case <-time.After(pollEvery / 5):
		}
	}
}

// KnownKey is one of an account's keys, from any source.
type KnownKey struct {
	// ID is empty for a token.
	ID string `json:"id,omitempty"`
	// Source is "static", "managed", "lookup" or "token".
	Source string `json:"source"`
	// Status is "active", "expired" or "revoked".
	Status string `json:"status"`
	// Plan, Limits and Rules are the key's own, before the account's record applies.
	Plan   string `json:"plan"`
	Limits string `json:"limits,omitempty"`
	Rules  string `json:"rules,omitempty"`
	// Warning says where an active key does not get what its account has.
	Warning string `json:"warning,omitempty"`
}

// KeysOf returns an account's static keys, its 50 newest managed keys, and the
// key or token that was last looked up for it.
func (m *Manager) KeysOf(ctx context.Context, account *Account) ([]KnownKey, error) {
	keys, err := m.directory.keysOf(ctx, account.Name)
	known := make([]KnownKey, len(keys))
	for i, key := range keys {
		known[i] = KnownKey{
			ID: key.id, Source: key.source, Status: key.status(), Plan: key.plan, Limits: key.own.Limits, Rules: key.own.Rules,
		}
		if key.ended() == nil {
			known[i].Warning = m.shortfall(account, key.keyFacts)
		}
	}
	return known, err
}

// shortfall says where a key's own limits hold it below those of its account. It is "" if nowhere.
func (m *Manager) shortfall(account *Account, key keyFacts) string {
	d := m.directory
	ofKey, err := d.buildPlan(account.recipe(key))
	if err != nil {
		return "gets 503: " + err.Error()
	}
	ofAccount, err := d.buildPlan(account.recipe(keyFacts{plan: key.plan}))
	if err != nil {
		return ""
	}
	lower := lowerLimits(ofKey.plan.Terms, ofAccount.plan.Terms)
	for _, rule := range d.policy.Rules {
		lower = append(lower, lowerLimits(ofKey.plan.TermsOf(rule), ofAccount.plan.TermsOf(rule))...)
	}
	if len(lower) == 0 {
		return ""
	}
	return "its own limits hold it below its account's: " + strings.Join(lower, "; ")
}

// lowerLimits describes each of a key's limits that is below the account's for
// the same period, or that the account does not have at all.
func lowerLimits(key, account *store.Terms) (lower []string) {
	for _, own := range key.Limits {
		i := slices.IndexFunc(account.Limits, func(l store.Limit) bool { return l.Period == own.Period && l.Shadow == own.Shadow })
		switch {
		case own.Shadow:
		case i < 0:
			lower = append(lower, fmt.Sprintf("%s is %s, where the account has no limit", own.Name, countText(own)))
		case own.Count < account.Limits[i].Count:
			lower = append(lower, fmt.Sprintf("%s is %s, not %s", own.Name, countText(own), countText(account.Limits[i])))
		}
	}
	return lower
}

func countText(limit store.Limit) string { return money.FormatCount(limit.Count, limit.Money) }
