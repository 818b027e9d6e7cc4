package admin

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/plangate/plangate/cmd/internal/access"
	"github.com/plangate/plangate/cmd/internal/audit"
	"github.com/plangate/plangate/gate/operator"
	"github.com/plangate/plangate/internal/invalid"
	"github.com/plangate/plangate/keys"
)

// maxAccountPage is the most accounts that one page looks at. Each takes a few reads of the store.
const maxAccountPage = 2000

func (a *API) listAccounts(r *http.Request) (Page[operator.AccountSummary], error) {
	query, err := readAccountQuery(r)
	if err != nil {
		return Page[operator.AccountSummary]{}, err
	}
	return pageOf(a.operator.Accounts(r.Context(), query))
}

func readAccountQuery(r *http.Request) (query operator.AccountQuery, err error) {
	given := r.URL.Query()
	query.Search = given.Get("search")
	query.Meter = given.Get("meter")
	if near := given.Get("near"); near != "" {
		percent, err := strconv.Atoi(strings.TrimSpace(strings.TrimSuffix(near, "%")))
		if err != nil || percent < 1 {
			return query, invalid.Errorf("near is a whole percentage, such as 80%%")
		}
		query.Near = float64(percent) / 100
	}
	if top := given.Get("top"); top != "" {
		query.Top, err = strconv.Atoi(top)
		if err != nil || query.Top < 1 {
			return query, invalid.Errorf("top is a number from 1 on")
		}
	}
	query.Paging, err = readPaging(r, maxAccountPage)
	return query, err
}

// AccountPage is all that is known of an account.
type AccountPage struct {
	operator.AccountPage
	// Refusals are the latest, newest first.
	Refusals []operator.Refusal `json:"refusals"`
}

func (a *API) showAccount(r *http.Request) (page AccountPage, err error) {
	account := r.URL.Query().Get("account")
	page.AccountPage, err = a.operator.Account(r.Context(), account)
	if err != nil {
		return page, err
	}
	page.Refusals, err = a.refusals.Latest(r.Context(), account)
	return page, err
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
	// Warnings say where the change does less than it may seem to.
	Warnings []string `json:"warnings,omitempty"`
}

func (a *API) setAccount(r *http.Request, edit AccountEdit) (ChangedAccount, error) {
	if !isRaiseThatEnds(edit.AccountEdit) {
		err := checkRole(r, access.Admin, "any change but limits or rules with an until")
		if err != nil {
			return ChangedAccount{}, err
		}
	}
	change, err := a.manager().SetAccount(r.Context(), string(edit.Account), edit.AccountEdit)
	if err != nil {
		return ChangedAccount{}, err
	}
	changed := a.accountChanged(r, "set account", change)
	changed.Warnings = append(changed.Warnings, planWarnings(edit.AccountEdit, change.New)...)
	return changed, nil
}

func isRaiseThatEnds(edit keys.AccountEdit) bool {
	onlyLimits := keys.AccountEdit{Limits: edit.Limits, Rules: edit.Rules, Until: edit.Until}
	return edit == onlyLimits && (edit.Limits != nil || edit.Rules != nil) && edit.Until != nil && *edit.Until != ""
}

// planWarnings says what a move to another plan leaves as it was.
func planWarnings(edit keys.AccountEdit, account *keys.Account) (warnings []string) {
	if edit.Plan == nil {
		return nil
	}
	if edit.Limits == nil && account.Limits+account.Temporary.Limits != "" {
		warnings = append(warnings, "The account's own limits still replace the plan's. An empty value for limits clears them.")
	}
	if edit.Rules == nil && account.Rules+account.Temporary.Rules != "" {
		warnings = append(warnings, "The account's own rules still replace the plan's. An empty value for rules clears them.")
	}
	if edit.Until != nil && *edit.Until != "" {
		warnings = append(warnings, "Only the limits and rules end at that time. The plan stays.")
	}
	return warnings
}

// Suspension makes an account's requests get 402, with a reason.
type Suspension struct {
	AccountName
	Reason keys.Text `json:"reason"`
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
	if *change.Old != *change.New {
		a.record(r, audit.Entry{Action: action, Account: change.New.Name, Old: audit.Value(change.Old), New: audit.Value(change.New)})
	}
	return ChangedAccount{Account: change.New, Warnings: a.operator.Warnings(r.Context(), change.New)}
}
