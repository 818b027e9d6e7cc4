package keys

import (
	"context"
	"fmt"
	"slices"

	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// Effects says, in sentences, what a change really does.
type Effects struct {
	Raised   []string `json:"raised,omitempty" doc:"Each limit that a raise makes higher."`
	Warnings []string `json:"warnings,omitempty" doc:"Where the change does not do what it may seem to."`
}

// say adds a sentence to a list, once.
func say(list *[]string, format string, args ...any) {
	sentence := fmt.Sprintf(format, args...)
	if !slices.Contains(*list, sentence) {
		*list = append(*list, sentence)
	}
}

// EffectsOf says what an edit has done to an account.
func (m *Manager) EffectsOf(ctx context.Context, edit AccountEdit, change Change[Account]) Effects {
	var effects Effects
	switch {
	case edit.GivesRaise():
		effects = m.effectsOfRaise(ctx, change.New)
		if edit.Cap != nil || edit.Allow != nil {
			say(&effects.Warnings, "Only the limits and rules end at that time. The cap and the allow stay.")
		}
	case edit.Limits != nil || edit.Rules != nil:
		for _, raise := range change.Old.Raises() {
			if !slices.Contains(change.New.Raises(), raise) {
				say(&effects.Warnings, "This also replaces the raise %s.", raise)
			}
		}
	}
	if edit.Plan != nil {
		effects.Warnings = append(effects.Warnings, keptByNewPlan(edit, change.New)...)
	}
	return effects
}

// effectsOfRaise compares the account's limits with and without its newest raise, on each plan that its keys have.
func (m *Manager) effectsOfRaise(ctx context.Context, account *Account) (effects Effects) {
	d := m.directory
	keys, err := d.keysOf(ctx, account.Name)
	if err != nil {
		say(&effects.Warnings, "What the raise does could not be worked out: %v.", err)
		return effects
	}
	keys = slices.DeleteFunc(keys, func(key sourcedKey) bool { return key.ended() != nil })
	if len(keys) == 0 {
		keys = []sourcedKey{{}}
	}
	without := *account
	without.setRaises(account.Earlier)
	for _, key := range keys {
		before, errBefore := d.buildPlan(without.recipe(keyFacts{plan: key.plan}))
		after, errAfter := d.buildPlan(account.recipe(keyFacts{plan: key.plan}))
		if errBefore != nil || errAfter != nil {
			// The key's plan is gone, and KeysOf warns of that.
			continue
		}
		effects.compare(before.plan.Terms, after.plan.Terms)
		for _, rule := range d.policy.Rules {
			effects.compare(before.plan.TermsOf(rule), after.plan.TermsOf(rule))
		}
	}
	if len(effects.Raised)+len(effects.Warnings) == 0 {
		say(&effects.Warnings, "This makes no limit higher than it is now.")
	}
	return effects
}

func (e *Effects) compare(before, after *store.Terms) {
	for _, limit := range after.Limits {
		rate := parsed.FormatRate(&limit)
		old, existed := limitOfPeriod(before, limit)
		switch {
		case limit.Shadow:
		case !existed:
			say(&e.Warnings, "This adds the limit %s, of %s, where the account had none.", limit.Name, rate)
		case limit.Count < old.Count:
			say(&e.Warnings, "This lowers %s from %s to %s.", limit.Name, countText(old), rate)
		case limit.Count > old.Count:
			say(&e.Raised, "%s goes up from %s to %s.", limit.Name, countText(old), rate)
			if limit.Beyond != store.BeyondRefuse {
				say(&e.Warnings, "%s is an allowance, so what it grows by is free: only what goes beyond it is paid for.", limit.Name)
			}
		}
	}
}

// limitOfPeriod finds the limit among some terms that another would replace.
func limitOfPeriod(terms *store.Terms, other store.Limit) (limit store.Limit, found bool) {
	i := slices.IndexFunc(terms.Limits, func(l store.Limit) bool { return l.Period == other.Period && l.Shadow == other.Shadow })
	if i < 0 {
		return store.Limit{}, false
	}
	return terms.Limits[i], true
}

// keptByNewPlan says what a move to another plan leaves as it was.
func keptByNewPlan(edit AccountEdit, account *Account) (warnings []string) {
	limits, rules := account.Limits, account.Rules
	for _, raise := range account.Raises() {
		limits += raise.Limits
		rules += raise.Rules
	}
	if edit.Limits == nil && limits != "" {
		warnings = append(warnings, "The account's own limits still replace the plan's. An empty value for limits clears them.")
	}
	if edit.Rules == nil && rules != "" {
		warnings = append(warnings, "The account's own rules still replace the plan's. An empty value for rules clears them.")
	}
	if edit.Until != nil && *edit.Until != "" {
		warnings = append(warnings, "Only the limits and rules end at that time. The plan stays.")
	}
	return warnings
}

// AccountPlan returns the plan that an account gives all of its keys, or "" if
// each has its own. It answers from this replica's copy of the accounts.
func (m *Manager) AccountPlan(ctx context.Context, name string) (string, error) {
	account, err := m.directory.accountForGrant(ctx, name, new(resolved))
	if err != nil {
		return "", err
	}
	return string(account.Plan), nil
}

// KeyWarnings says where a key that was just made or changed does not get what its record says.
func (m *Manager) KeyWarnings(ctx context.Context, change Change[Record]) (warnings []string) {
	key := change.New
	account, err := m.Account(ctx, string(key.Account))
	if err != nil {
		return []string{"Its account could not be checked: " + err.Error()}
	}
	isMoved := change.Old != nil && change.Old.Plan != key.Plan
	switch {
	case account.Plan != "" && account.Plan != key.Plan:
		say(&warnings, "The key gets the plan %s, not %s: its account has a plan of its own, which wins.", account.Plan, key.Plan)
	case isMoved && (account.Limits+account.Rules != "" || len(account.Raises()) > 0):
		say(&warnings, "The account's own limits still replace the plan's.")
	}
	if isMoved && key.Limits+key.Rules != "" {
		say(&warnings, "The key's own limits still replace the plan's.")
	}
	if account.Renews != "" && key.Renews != "" && account.Renews != key.Renews {
		say(&warnings, "The key renews on %s, not %s: its account has a billing date of its own, which wins.", account.Renews, key.Renews)
	}
	return warnings
}
