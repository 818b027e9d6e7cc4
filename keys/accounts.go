package keys

import (
	"context"
	"slices"
	"strings"

	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
)

// SignIn returns the grant of a verified token's account and plan.
func (d *Directory) SignIn(ctx context.Context, account, plan string) (*Grant, error) {
	if err := plans.CheckAccount(account); err != nil {
		return nil, err
	}
	tailored, _, err := d.policy.PlanForKey(plan, "", "", store.Anniversary{})
	if err != nil {
		return nil, err
	}
	if last, _ := d.accounts.GetIfPresent(account); string(last.Plan) != tailored.Name {
		ctx, cancel := context.WithTimeout(ctx, Timeout/3)
		defer cancel()
		d.noteAccount(ctx, strings.Clone(account), Answer{Plan: Text(tailored.Name)})
	}
	return &Grant{Account: account, Plan: tailored}, nil
}

// PlanOf returns an account's plan, or nil if none is known. Where its keys
// differ, that is the plan of its first static key, or else its newest managed
// key, or else its latest lookup or token; keys that still work come first.
func (d *Directory) PlanOf(ctx context.Context, account string) (*plans.Plan, error) {
	grants, err := d.managedGrants(ctx, account)
	if err != nil {
		return nil, err
	}
	grants = slices.Concat(d.staticAccounts()[account], grants)
	if i := slices.IndexFunc(grants, func(g *Grant) bool { return g.check() == nil }); i >= 0 {
		return grants[i].Plan, nil
	}
	answer, _ := d.accounts.GetIfPresent(account)
	if d.options.Vault != nil {
		n, err := d.readNote(ctx, accountNote(account))
		if err != nil {
			return nil, err
		}
		if n.Plan != "" {
			answer = n.Answer
		}
	}
	if grant, err := answer.Grant(d.policy, ""); err == nil {
		return grant.Plan, nil
	}
	if len(grants) > 0 {
		return grants[0].Plan, nil
	}
	return nil, nil
}

func (d *Directory) indexStaticAccounts() map[string][]*Grant {
	accounts := map[string][]*Grant{}
	for _, key := range d.policy.Keys {
		grant := d.static[key.Digest]
		accounts[grant.Account] = append(accounts[grant.Account], grant)
	}
	return accounts
}

// managedGrants leaves out keys whose plans the policy no longer has.
func (d *Directory) managedGrants(ctx context.Context, account string) (grants []*Grant, err error) {
	if d.options.Vault == nil {
		return nil, nil
	}
	index, err := d.options.Vault.Entries(ctx, d.policy.Namespace, accountEntry+account)
	if err != nil || index[0] == "" {
		return nil, err
	}
	records, _, err := d.readAll(ctx, strings.Fields(index[0]))
	for _, record := range records {
		if record == nil {
			continue
		}
		if grant, err := record.Grant(d.policy, record.ID); err == nil {
			grant.Revoked, grants = record.Revoked != "", append(grants, grant)
		}
	}
	return grants, err
}
