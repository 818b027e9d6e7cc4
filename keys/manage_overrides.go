package keys

import (
	"context"
	"slices"

	"github.com/plangate/plangate/internal/invalid"
	"github.com/plangate/plangate/plans/parsed"
)

// What an operator types now is held to more than what is stored, which keeps its
// meaning. See plans.Policy.CheckNew.

// checkNewOfAccount checks an edit that has been applied, under each plan that the account's keys have.
func (m *Manager) checkNewOfAccount(ctx context.Context, account *Account, edit AccountEdit) error {
	typed := parsed.Overrides{Limits: edit.Limits.text(), Rules: edit.Rules.text(), Cap: edit.Cap.text()}
	if typed == (parsed.Overrides{}) {
		return nil
	}
	d := m.directory
	keys, err := d.keysOf(ctx, account.Name)
	if err != nil {
		return err
	}
	working := slices.DeleteFunc(keys, func(key sourcedKey) bool { return key.revoked })
	if len(working) == 0 && d.hasOutsideKeys() {
		working = d.keysOnEveryPlan()
	}
	below := Account{Plan: account.Plan}
	if edit.GivesRaise() {
		below = *account
		below.setRaises(account.Earlier)
	}
	for _, name := range planNames(working) {
		err = m.checkNew(below.recipe(keyFacts{plan: name}), typed)
		if err != nil {
			return err
		}
	}
	return nil
}

// planNames lists the plans of some keys. With no keys it has "", the plan with no limits of its own.
func planNames(keys []sourcedKey) []string {
	if len(keys) == 0 {
		return []string{""}
	}
	var names []string
	for _, key := range keys {
		names = append(names, key.plan)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// checkNewOfKey checks what was typed for a key, under the plan that the key really gets.
func (m *Manager) checkNewOfKey(ctx context.Context, record *Record, typed parsed.Overrides) error {
	if typed == (parsed.Overrides{}) {
		return nil
	}
	account, err := m.directory.accountForGrant(ctx, string(record.Account), new(resolved))
	if err != nil {
		return err
	}
	return m.checkNew(account.recipe(keyFacts{plan: string(record.Plan)}), typed)
}

func (m *Manager) checkNew(below planRecipe, typed parsed.Overrides) error {
	own, _ := m.directory.buildPlan(below)
	if own.plan == nil {
		// A key whose plan is gone gets nothing, and KeysOf warns of that.
		return nil
	}
	err := m.directory.policy.CheckNew(own.plan, typed)
	if err != nil {
		return invalid.Error{Err: err}
	}
	return nil
}
