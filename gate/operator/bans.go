package operator

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/gate/internal/records"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

// Ban is a ban in force.
type Ban struct {
	gate.Subject
	// Rule is empty for a ban on every path.
	Rule       string    `json:"rule,omitempty"`
	Until      time.Time `json:"until"`
	ByOperator bool      `json:"by_operator"`
}

// Bans lists the bans in force, by caller. It reads every record of the namespace.
func (o Operator) Bans(ctx context.Context) ([]Ban, error) {
	// A scan may visit a record twice.
	bans := map[records.Parsed]Ban{}
	err := o.summaries(ctx, records.For(o.gate.Policy()).Prefix(), "", func(name records.Parsed, summary ledger.Summary) {
		if !summary.BannedUntil.IsZero() {
			subject := gate.Subject{Account: name.Account, Address: name.Address}
			bans[name] = Ban{subject, name.Rule, summary.BannedUntil.UTC(), summary.ByOperator}
		}
	})
	return slices.SortedFunc(maps.Values(bans), func(a, b Ban) int {
		return cmp.Or(cmp.Compare(a.Account, b.Account), cmp.Compare(a.Address, b.Address), cmp.Compare(a.Rule, b.Rule))
	}), err
}

// Ban refuses a caller on every path that is not exempt, from now for a time.
// Banning an address leaves the accounts that call from it alone.
func (o Operator) Ban(ctx context.Context, s gate.Subject, length time.Duration) error {
	if length < time.Second || length > store.MaxPeriod {
		return gate.InvalidError{Err: errors.New("a ban lasts from 1 second to 5 years")}
	}
	policy := o.gate.Policy()
	caller, err := s.Caller(policy)
	if err != nil {
		return err
	}
	if policy.NeverLimit.HasAccount(caller.Account) || policy.NeverLimit.HasAddress(caller.Address) {
		return gate.InvalidError{Err: errors.New("this caller is in the policy's never_limit, so a ban would do nothing")}
	}
	record, err := o.planRecord(s)
	if err != nil {
		return err
	}
	return o.gate.Inspector().Amend(ctx, record, store.Amendment{BanFor: length})
}

// Lift ends a caller's bans and backoff, and forgets their offences.
func (o Operator) Lift(ctx context.Context, s gate.Subject) error {
	return o.amendEverywhere(ctx, s, store.Amendment{Pardon: true})
}
