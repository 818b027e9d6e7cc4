package keys

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/plangate/plangate/plans/parsed"
)

// grantMemo keeps a key's grant between requests.
type grantMemo = atomic.Pointer[resolved]

// resolved is a grant, with what it depends on.
type resolved struct {
	Grant
	// directory is the number of the policy that it reflects, and epoch is the cache's.
	directory uint64
	epoch     uint64
	// until is when it must be worked out anew, or zero for never.
	until time.Time
}

// endBy brings until forward to a time, unless that is zero.
func (r *resolved) endBy(t time.Time) {
	if !t.IsZero() && (r.until.IsZero() || t.Before(r.until)) {
		r.until = t
	}
}

// remembered returns a memo's grant, or nil if anything has changed since. This
// is all that an account's record costs a decision.
func (d *Directory) remembered(memo *grantMemo) *Grant {
	r := memo.Load()
	if r == nil || r.directory != d.number || r.epoch != d.cache.epoch.Load() || hasPassed(r.until) {
		return nil
	}
	return &r.Grant
}

func (d *Directory) grantOf(ctx context.Context, e *entry) (*Grant, error) {
	// A remembered grant ends when its key does.
	grant := d.remembered(&e.memo)
	if grant != nil {
		return grant, nil
	}
	key := e.key.unpack()
	err := key.ended()
	if err != nil {
		return nil, err
	}
	return d.resolveAndRemember(ctx, key, &e.memo)
}

func (d *Directory) resolveAndRemember(ctx context.Context, key keyFacts, memo *grantMemo) (*Grant, error) {
	r, err := d.resolve(ctx, key)
	if err != nil && key.id != "" {
		return nil, fmt.Errorf("key %s: %w", key.id, err)
	}
	if err != nil {
		return nil, err
	}
	memo.Store(r)
	return &r.Grant, nil
}

// resolve applies the records of a key's account, and of that account's parents.
func (d *Directory) resolve(ctx context.Context, key keyFacts) (*resolved, error) {
	r := &resolved{directory: d.number, epoch: d.cache.epoch.Load()}
	r.endBy(key.expires)
	account, err := d.accountForGrant(ctx, key.account, r)
	if err != nil {
		return nil, err
	}
	own, err := d.buildPlan(account.recipe(key))
	if err != nil {
		return nil, err
	}
	// Each decision reads both texts. Side by side they cost it one cache miss, not two.
	texts := key.id + key.account
	r.Grant = Grant{
		ID: texts[:len(key.id)], Lineage: key.lineage, Account: texts[len(key.id):],
		Plan: own.plan, Suspended: string(account.Suspended),
	}

	for account.Parent != "" {
		if len(r.Parents) == MaxParents {
			return nil, fmt.Errorf("the account %q has more than %d levels of parents", key.account, MaxParents)
		}
		account, err = d.accountForGrant(ctx, string(account.Parent), r)
		if err != nil {
			return nil, err
		}
		plan, err := d.planOfParent(ctx, account, r)
		if err != nil {
			return nil, fmt.Errorf("the parent account %q: %w", account.Name, err)
		}
		r.Parents = append(r.Parents, Parent{Account: account.Name, Plan: plan})
		r.Suspended = cmp.Or(r.Suspended, string(account.Suspended))
	}
	return r, nil
}

// accountForGrant returns an account's record, which is empty if it has none,
// and ends the grant when that record next changes by itself.
func (d *Directory) accountForGrant(ctx context.Context, name string, r *resolved) (*Account, error) {
	row, err := d.managed.account(ctx, name)
	if err != nil && d.policy.OnStoreError == parsed.Deny {
		return nil, fmt.Errorf("accounts: %w", err)
	}
	if err != nil {
		// The books failed before this replica had read them, and the policy would rather serve than refuse.
		r.endBy(time.Now().Add(pollEvery))
	}
	account, err := accountOf(row)
	if err != nil {
		return nil, err
	}
	for _, raise := range account.Raises() {
		r.endBy(raise.end())
	}
	return account, nil
}

// parentsKeyLife is how long a parent keeps the plan of its keys, if nothing is changed in plangate.
const parentsKeyLife = time.Minute

// parentsKey is the key that gives a parent account its plan.
type parentsKey struct {
	key       keyFacts
	directory uint64
	epoch     uint64
	until     time.Time
}

// planOfParent returns the plan that a parent is charged under: its record's,
// or else that of its keys. The limits of those keys are their own.
func (d *Directory) planOfParent(ctx context.Context, parent *Account, r *resolved) (*parsed.Plan, error) {
	var key keyFacts
	if parent.Plan == "" {
		known, ok := d.cache.parents.GetIfPresent(parent.Name)
		if !ok || known.directory != r.directory || known.epoch != r.epoch || hasPassed(known.until) {
			ctx, cancel := context.WithTimeout(ctx, findTimeout/2)
			defer cancel()
			leading, _, err := d.leadingKey(ctx, parent.Name)
			if err != nil && !ok {
				return nil, err
			}
			if err == nil {
				known.key = leading
			}
			known = parentsKey{key: known.key, directory: r.directory, epoch: r.epoch, until: time.Now().Add(parentsKeyLife)}
			d.cache.parents.Set(parent.Name, known)
		}
		r.endBy(known.until)
		key = keyFacts{plan: known.key.plan, own: parsed.Overrides{Renews: known.key.own.Renews}}
	}
	own, err := d.buildPlan(parent.recipe(key))
	return own.plan, err
}

// maxOwnPlans bounds the plans with overrides that a directory keeps for sharing.
const maxOwnPlans = 20_000

// planRecipe is a plan of the policy, with overrides in the order in which they apply.
type planRecipe struct {
	// name is "" for a plan with no limits of its own.
	name    string
	account parsed.Overrides
	raises  raiseList
	key     parsed.Overrides
}

// ownPlan is the result of a planRecipe.
type ownPlan struct {
	plan *parsed.Plan
	// droppedRule is one that an override has limits for, but the policy lacks.
	droppedRule string
}

func (p ownPlan) droppedRuleError() error {
	if p.droppedRule == "" {
		return nil
	}
	return fmt.Errorf("rules: the policy has no rule %.64q that takes limits", p.droppedRule)
}

// buildPlan gives equal recipes the same plan, so that a store sends their terms once in a batch.
func (d *Directory) buildPlan(recipe planRecipe) (ownPlan, error) {
	if known, ok := d.ownPlans.GetIfPresent(recipe); ok {
		return known, nil
	}
	raises := recipe.raises.raises()
	own, err := d.applyLayers(recipe, raises)
	if err != nil {
		return ownPlan{}, err
	}
	trusted := withoutUnpaidOnly(raises)
	if len(trusted) < len(raises) {
		without, err := d.applyLayers(recipe, trusted)
		if err != nil {
			return ownPlan{}, err
		}
		if d.changedPaidLimit(without.plan, own.plan) != "" {
			own = without
		}
	}
	d.ownPlans.Set(recipe, own)
	return own, nil
}

// applyLayers follows a recipe, with some raises in place of its own.
func (d *Directory) applyLayers(recipe planRecipe, raises []Temporary) (own ownPlan, err error) {
	own.plan = d.policy.Unlimited()
	if recipe.name != "" {
		own.plan, err = d.policy.Plan(recipe.name)
		if err != nil {
			return ownPlan{}, err
		}
	}
	ofAccount := []parsed.Overrides{recipe.account}
	for _, raise := range raises {
		ofAccount = append(ofAccount, raise.overrides())
	}
	var dropped string
	for _, overrides := range ofAccount {
		own.plan, dropped, err = d.policy.Override(own.plan, overrides)
		if err != nil {
			return ownPlan{}, err
		}
		own.droppedRule = cmp.Or(own.droppedRule, dropped)
	}
	own.plan, dropped, err = d.policy.OverrideForKey(own.plan, recipe.key)
	if err != nil {
		return ownPlan{}, err
	}
	own.droppedRule = cmp.Or(own.droppedRule, dropped)
	return own, nil
}

// checkAgainstPolicy says why the policy cannot give a key its plan. A revoked key needs none.
func (d *Directory) checkAgainstPolicy(key keyFacts) error {
	if key.revoked {
		return nil
	}
	_, err := d.buildPlan(planRecipe{name: key.plan, key: key.own})
	return err
}
