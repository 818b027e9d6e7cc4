package admin

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"

	"github.com/plangate/plangate/cmd/internal/access"
	"github.com/plangate/plangate/cmd/internal/audit"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/gate/operator"
	"github.com/plangate/plangate/internal/invalid"
	"github.com/plangate/plangate/keys"
)

// maxAccountPage is the most accounts that one page looks at. Each takes a few reads of the store.
const maxAccountPage = 2000

// AccountQuery picks accounts.
type AccountQuery struct {
	Search string      `json:"search,omitempty" doc:"Part of the name in any letter case, or a key's id."`
	Near   string      `json:"near,omitempty" doc:"Only those that have used this share of some limit, such as 80%."`
	Top    json.Number `json:"top,omitempty" doc:"Only so many: those that used the most, largest first. If there is a next page, they are those of this page."`
	Meter  string      `json:"meter,omitempty" doc:"The rule whose amounts are shown and ranked; the plan unless given."`
	Paging
}

func (a *API) listAccounts(r *http.Request, given AccountQuery) (operator.Page[operator.AccountSummary], error) {
	query, err := given.read()
	if err != nil {
		return operator.Page[operator.AccountSummary]{}, err
	}
	return pageOf(a.operator.Accounts(r.Context(), query))
}

func (given AccountQuery) read() (query operator.AccountQuery, err error) {
	query.Search = given.Search
	query.Meter = given.Meter
	if given.Near != "" {
		percent, err := strconv.Atoi(strings.TrimSpace(strings.TrimSuffix(given.Near, "%")))
		if err != nil || percent < 1 {
			return query, invalid.Errorf("near is a whole percentage, such as 80%%")
		}
		query.Near = float64(percent) / 100
	}
	if given.Top != "" {
		query.Top, err = strconv.Atoi(given.Top.String())
		if err != nil || query.Top < 1 {
			return query, invalid.Errorf("top is a number from 1 on")
		}
	}
	query.Paging, err = given.Paging.read(maxAccountPage)
	return query, err
}

// OneAccount picks an account in a query.
type OneAccount struct {
	Account string `json:"account"`
}

func (a *API) showAccount(r *http.Request, given OneAccount) (operator.AccountPage, error) {
	return a.operator.Account(r.Context(), given.Account, a.refusals)
}

// AccountName names an account.
type AccountName struct {
	Account keys.Text `json:"account"`
}

// AccountEdit changes some of an account's fields.
type AccountEdit struct {
	AccountName
	keys.AccountEdit
}

// ChangedAccount answers a change to an account.
type ChangedAccount struct {
	*keys.Account
	keys.Effects
}

func (a *API) setAccount(r *http.Request, edit AccountEdit) (ChangedAccount, error) {
	if !isRaiseThatEnds(edit.AccountEdit) {
		err := checkRole(r, access.Admin, "any change but limits or rules with an until")
		if err != nil {
			return ChangedAccount{}, err
		}
	}
	edit.UnpaidOnly = !isAdmin(r)
	change, err := a.manager().SetAccount(r.Context(), string(edit.Account), edit.AccountEdit)
	if err != nil {
		return ChangedAccount{}, explainPaid(r, err)
	}
	if edit.Renews != nil {
		a.moveCounters(r, string(edit.Account))
	}
	changed := a.accountChanged(r, "set account", change)
	effects := a.manager().EffectsOf(r.Context(), edit.AccountEdit, change)
	changed.Raised = effects.Raised
	changed.Warnings = append(changed.Warnings, effects.Warnings...)
	return changed, nil
}

// moveCounters gives an account's counters its new billing day, which any look at them
// does. An idle account would otherwise get a fresh allowance at the old period's end.
func (a *API) moveCounters(r *http.Request, account string) {
	_, _ = a.gate.Usage(r.Context(), gate.Subject{Account: account}) // Its next request does the same.
}

func isRaiseThatEnds(edit keys.AccountEdit) bool {
	onlyLimits := keys.AccountEdit{Limits: edit.Limits, Rules: edit.Rules, Until: edit.Until}
	return edit == onlyLimits && edit.GivesRaise()
}

// RaiseToEnd names one of an account's raises.
type RaiseToEnd struct {
	AccountName
	Raise *keys.Temporary `json:"raise,omitempty" doc:"As the account's record shows it. The newest unless given."`
}

func (a *API) endRaise(r *http.Request, given RaiseToEnd) (ChangedAccount, error) {
	end := keys.RaiseEnd{Raise: given.Raise, UnpaidOnly: !isAdmin(r)}
	change, err := a.manager().EndRaise(r.Context(), string(given.Account), end)
	if err != nil {
		return ChangedAccount{}, explainPaid(r, err)
	}
	return a.accountChanged(r, "end raise", change), nil
}

// Suspension makes an account's requests get 402, with a reason.
type Suspension struct {
	AccountName
	Reason keys.Text `json:"reason" doc:"What the account's callers are told."`
}

func (a *API) suspend(r *http.Request, given Suspension) (ChangedAccount, error) {
	change, err := a.manager().Suspend(r.Context(), string(given.Account), given.Reason)
	if err != nil {
		return ChangedAccount{}, err
	}
	return a.accountChanged(r, "suspend account", change), nil
}

func (a *API) resume(r *http.Request, given AccountName) (ChangedAccount, error) {
	change, err := a.manager().Resume(r.Context(), string(given.Account))
	if err != nil {
		return ChangedAccount{}, err
	}
	return a.accountChanged(r, "resume account", change), nil
}

// accountChanged records a change to an account, unless it left the record as it was.
func (a *API) accountChanged(r *http.Request, action string, change keys.Change[keys.Account]) ChangedAccount {
	if !change.Old.Equal(change.New) {
		a.record(r, audit.Entry{Action: action, Account: change.New.Name, Old: audit.Value(change.Old), New: audit.Value(change.New)})
	}
	return ChangedAccount{Account: change.New, Effects: keys.Effects{Warnings: a.operator.Warnings(r.Context(), change.New)}}
}
