package operator

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/gate/internal/records"
	"github.com/plangate/plangate/internal/invalid"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

// Ban is a ban in force.
type Ban struct {
	gate.Subject
	Rule       string    `json:"rule,omitempty" doc:"Absent for a ban on every path."`
	Since      time.Time `json:"since,omitzero" doc:"Absent for a ban in stored format 1."`
	Until      time.Time `json:"until"`
	ByOperator bool      `json:"by_operator"`
	Offences   int64     `json:"offences,omitempty" doc:"How many it took to earn the ban."`
	Limit      string    `json:"limit,omitempty" doc:"The limit that refused the last offence."`
	Cause      string    `json:"cause" doc:"What led to the ban, in words."`
}

// Bans lists the bans in force: those of accounts, and then those of addresses.
// The zero Subject stands for all callers.
func (o *Operator) Bans(ctx context.Context, s gate.Subject, paging Paging) (Page[Ban], error) {
	prefix := o.names().Prefix()
	if s != (gate.Subject{}) {
		plan, err := o.planRecord(s)
		if err != nil {
			return Page[Ban]{}, err
		}
		prefix = plan.Name
	}
	names, err := o.store.Banned(ctx, prefix, paging.After, paging.Limit+1)
	if err != nil {
		return Page[Ban]{}, err
	}
	var page Page[Ban]
	if len(names) > paging.Limit {
		names = names[:paging.Limit]
		page.Next = names[paging.Limit-1]
	}
	page.Items, err = o.readBans(ctx, names)
	return page, err
}

// BansOf lists all of one caller's bans.
func (o *Operator) BansOf(ctx context.Context, s gate.Subject) ([]Ban, error) {
	plan, err := o.planRecord(s)
	if err != nil {
		return nil, err
	}
	names, err := o.store.Banned(ctx, plan.Name, "", store.MaxCharges)
	if err != nil {
		return nil, err
	}
	return o.readBans(ctx, names)
}

// readBans returns the bans in force in some records.
func (o *Operator) readBans(ctx context.Context, names []string) ([]Ban, error) {
	now, err := o.store.Now(ctx)
	if err != nil {
		return nil, err
	}
	data, err := o.store.Read(ctx, names)
	if err != nil {
		return nil, err
	}
	bans := []Ban{}
	for i, name := range names {
		summary, err := ledger.Summarize(data[i], now)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		owner, isCallers := records.Parse(name)
		if isCallers && !summary.BannedUntil.IsZero() {
			bans = append(bans, banOf(owner, summary))
		}
	}
	return bans, nil
}

func banOf(owner records.Parsed, summary ledger.Summary) Ban {
	ban := Ban{
		Subject:    gate.Subject{Account: owner.Account, Address: owner.Address},
		Rule:       owner.Rule,
		Since:      summary.BannedSince.UTC(),
		Until:      summary.BannedUntil.UTC(),
		ByOperator: summary.ByOperator,
		Cause:      "given by an operator",
	}
	if !ban.ByOperator {
		ban.Offences = summary.BanOffences
		ban.Limit = summary.BanLimit
		ban.Cause = describeOffences(summary)
	}
	return ban
}

func describeOffences(summary ledger.Summary) string {
	cause := "offences"
	switch {
	case summary.BanOffences == 1:
		cause = "1 offence"
	case summary.BanOffences > 1:
		cause = fmt.Sprint(summary.BanOffences, " offences")
	}
	if summary.BanLimit != "" {
		cause += " against " + summary.BanLimit
	}
	if summary.BanNumber > 1 {
		cause += ", soon after an earlier ban"
	}
	return cause
}

// Ban refuses a caller on every path that is not exempt, from now for a time.
// Banning an address leaves the accounts that call from it alone.
//
// It never shortens a ban. It returns the ban on every path that is then in force.
func (o *Operator) Ban(ctx context.Context, s gate.Subject, length time.Duration) (Ban, error) {
	if length < time.Second || length > store.MaxPeriod {
		return Ban{}, invalid.Errorf("a ban lasts from 1 second to 5 years")
	}
	policy := o.gate.Policy()
	caller, err := s.Caller(policy)
	if err != nil {
		return Ban{}, err
	}
	if policy.NeverLimit.HasAccount(caller.Account) || policy.NeverLimit.HasAddress(caller.Address) {
		return Ban{}, invalid.Errorf("this caller is in the policy's never_limit, so a ban would do nothing")
	}
	record := o.names().Caller(caller.Account, caller.Address, records.Plan)
	err = o.keepBan(ctx, record, length)
	if err != nil {
		return Ban{}, err
	}
	err = o.store.Amend(ctx, record, store.Amendment{BanFor: length, Notify: policy.Notify != nil && caller.Account != ""})
	if err != nil {
		return Ban{}, err
	}
	inForce, err := o.readBans(ctx, []string{record.Name})
	if err != nil {
		return Ban{}, err
	}
	if len(inForce) == 0 {
		return Ban{}, errors.New("the ban was given, but has already ended or been lifted")
	}
	return inForce[0], nil
}

// keepBan writes a ban to the books, if there are any, from which it returns when the store is lost.
func (o *Operator) keepBan(ctx context.Context, record store.Key, length time.Duration) error {
	if o.books() == nil {
		return nil
	}
	// Asking the store also keeps a ban out of the books that the store could not take.
	now, err := o.store.Now(ctx)
	if err != nil {
		return err
	}
	return o.books().AddBan(ctx, books.Ban{Record: record.Name, Until: now.Add(length)})
}

// Lift ends a caller's bans and backoff, and forgets their offences.
func (o *Operator) Lift(ctx context.Context, s gate.Subject) error {
	plan, err := o.planRecord(s)
	if err != nil {
		return err
	}
	// These include bans under rules that the policy no longer has.
	banned, err := o.store.Banned(ctx, plan.Name, "", store.MaxCharges)
	if err != nil {
		return err
	}
	if o.books() != nil {
		err = o.books().LiftBan(ctx, plan.Name)
		if err != nil {
			return err
		}
	}
	return o.amend(ctx, append(o.unsplitRecords(plan), banned...), plan.Class, store.Amendment{Pardon: true})
}
