package admin

import (
	"encoding/json"
	"net/http"
	"strings"

	"github.com/plangate/plangate/cmd/internal/audit"
	"github.com/plangate/plangate/gate/operator"
	"github.com/plangate/plangate/internal/invalid"
	"github.com/plangate/plangate/keys"
)

// CallQuery picks records of calls.
type CallQuery struct {
	ID  string `json:"id,omitempty" doc:"Only this call, and then its corrections. It takes no other filter."`
	Key string `json:"key,omitempty" doc:"Only the calls of the key with this id."`
	HistoryQuery
}

// maxCallPage is the most records on a page.
const maxCallPage = 10_000

func (a *API) listCalls(r *http.Request, given CallQuery) (operator.CallPage, error) {
	if given.ID != "" {
		if given.Key+given.Account+given.From+given.To+given.Cursor != "" {
			return operator.CallPage{}, invalid.Errorf("an id names one call, so give no account, key, date or cursor with it")
		}
		calls, err := a.operator.Call(r.Context(), given.ID)
		return operator.CallPage{Items: calls}, err
	}
	query, err := given.read(maxCallPage)
	if err != nil {
		return operator.CallPage{}, err
	}
	query.KeyID = strings.ToLower(strings.TrimSpace(given.Key))
	if query.KeyID != "" && !keys.IsID(query.KeyID) {
		// The text is not repeated, as it may be the key itself.
		return operator.CallPage{}, invalid.Errorf("key takes a key's id, which is 16 hex digits")
	}
	page, err := a.operator.Calls(r.Context(), query)
	page.Next = cursorOf(page.Next)
	page.Cursor = cursorOf(page.Cursor)
	return page, err
}

// callCost is what the audit trail keeps of a correction.
type callCost struct {
	Call   string      `json:"call"`
	Cost   json.Number `json:"cost"`
	Reason string      `json:"reason,omitempty"`
}

func (a *API) correctCall(r *http.Request, given operator.NewCorrection) (operator.Corrected, error) {
	result, err := a.operator.Correct(r.Context(), given)
	if result.Added != nil {
		before := callCost{Call: result.ID, Cost: result.Before}
		after := callCost{Call: result.ID, Cost: result.Cost, Reason: result.Added.Reason}
		a.record(r, audit.Entry{Action: "correct call", Account: result.Account, Old: audit.Value(before), New: audit.Value(after)})
	}
	return result, err
}

// maxCheckPage is the most that one page of a check asks the books for.
const maxCheckPage = 1000

func (a *API) checkBooks(r *http.Request, given Paging) (operator.Comparison, error) {
	paging, err := given.read(maxCheckPage)
	if err != nil {
		return operator.Comparison{}, err
	}
	comparison, err := a.operator.Check(r.Context(), paging)
	comparison.Next = cursorOf(comparison.Next)
	return comparison, err
}
