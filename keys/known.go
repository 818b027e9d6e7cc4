package keys

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/plangate/plangate/internal/money"
	"github.com/plangate/plangate/store"
)

// KnownKey is one of an account's keys, from any source.
type KnownKey struct {
	ID      string `json:"id,omitempty" doc:"Absent for a token."`
	Name    string `json:"name,omitempty" doc:"A managed key's label."`
	Source  string `json:"source" enum:"static,managed,lookup,token"`
	Status  string `json:"status" enum:"active,expired,revoked"`
	Plan    string `json:"plan" doc:"The key's own, before the account's record applies. So are its limits, rules, cap and allow."`
	Limits  string `json:"limits,omitempty"`
	Rules   string `json:"rules,omitempty"`
	Cap     string `json:"cap,omitempty"`
	Allow   string `json:"allow,omitempty"`
	Warning string `json:"warning,omitempty" doc:"Where an active key does not get what its account has."`
}

// KeysOf returns an account's static keys, its 50 newest managed keys, and the
// key or token that was last looked up for it.
func (m *Manager) KeysOf(ctx context.Context, account *Account) ([]KnownKey, error) {
	keys, err := m.directory.keysOf(ctx, account.Name)
	known := make([]KnownKey, len(keys))
	for i, key := range keys {
		known[i] = KnownKey{
			ID: key.id, Source: key.source, Name: key.name, Status: statusOf(key.revoked, key.expires),
			Plan: key.plan, Limits: key.own.Limits, Rules: key.own.Rules, Cap: key.own.Cap, Allow: key.own.Allow,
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
		shared, found := limitOfPeriod(account, own)
		switch {
		case own.Shadow:
		case !found:
			lower = append(lower, fmt.Sprintf("%s is %s, where the account has no limit", own.Name, countText(own)))
		case own.Count < shared.Count:
			lower = append(lower, fmt.Sprintf("%s is %s, not %s", own.Name, countText(own), countText(shared)))
		}
	}
	return lower
}

func countText(limit store.Limit) string { return money.FormatCount(limit.Count, limit.Money) }

// AccountOfKey returns the account of the key with an ID, or "" if no such key
// is known. It knows a static or managed key even if that has ended.
func (m *Manager) AccountOfKey(ctx context.Context, id string) (string, error) {
	if static := m.directory.static.byID()[id]; static != nil {
		return static.facts().account, nil
	}
	if m.directory.managed.books != nil {
		record, err := m.Get(ctx, id)
		if err == nil {
			return string(record.Account), nil
		}
		if !errors.Is(err, ErrNotFound) {
			return "", err
		}
	}
	if m.directory.source == nil {
		return "", nil
	}
	shared := m.directory.sharedAnswer(ctx, m.directory.newQuestion(ctx, id))
	if shared == nil {
		return "", nil
	}
	return shared.key.account, nil
}
