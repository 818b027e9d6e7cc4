package keys

import (
	"context"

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
	var working []sourcedKey
	for _, key := range keys {
		if !key.revoked {
			working = append(working, key)
		}
	}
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
	own, gone := m.directory.buildPlan(below)
	if gone != nil {
		// A key whose plan is gone gets nothing, and KeysOf warns of that.
		return nil
	}
	err := m.directory.policy.CheckNew(own.plan, typed)
	if err != nil {
		return invalid.Error{Err: err}
	}
	return nil
}
