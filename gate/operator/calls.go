package operator

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"unicode"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/gate/history"
	"github.com/plangate/plangate/internal/invalid"
	"github.com/plangate/plangate/internal/money"
	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/plans/view"
	"github.com/plangate/plangate/store"
)

// CallPage is part of a list of calls.
type CallPage struct {
	Items  []history.Call `json:"items"`
	Next   string         `json:"next,omitempty" doc:"Where the next page starts. Absent on the last."`
	Cursor string         `json:"cursor,omitempty" doc:"Only without an account, and also on the last page. Keep it, and ask with it later for the records that have come since."`
}

// Calls lists an account's records, newest first, with those that it paid for as a
// parent. Without an account it lists all, in the order in which they were written.
func (o *Operator) Calls(ctx context.Context, query history.Query) (CallPage, error) {
	err := o.checkQuery(query)
	if err != nil {
		return CallPage{}, err
	}
	catchUp := o.syncIfAble
	if query.After != "" {
		catchUp = o.flush
	}
	err = catchUp(ctx)
	if err != nil {
		return CallPage{}, err
	}
	if query.Account != "" {
		const withChildren = true
		records, next, err := history.Calls(ctx, o.books(), query, withChildren)
		return CallPage{Items: o.callsOf(records, query.Account), Next: next}, err
	}
	feed, position, err := history.Feed(ctx, o.books(), query)
	page := CallPage{Items: o.callsOf(feed.Records, ""), Cursor: position}
	if feed.More {
		page.Next = position
	}
	return page, err
}

// callsOf shows each record's cost to a payer or, for "", to its own account.
func (o *Operator) callsOf(records []books.Record, payer string) []history.Call {
	calls := make([]history.Call, len(records))
	for i := range records {
		calls[i] = history.CallOf(o.gate.Policy(), &records[i], cmp.Or(payer, records[i].Account))
	}
	return calls
}

// Call returns the record with an ID, and then its corrections. It fails with books.ErrNoCall if there is none.
func (o *Operator) Call(ctx context.Context, id string) ([]history.Call, error) {
	records, err := o.findCall(ctx, id)
	return o.callsOf(records, ""), err
}

func (o *Operator) findCall(ctx context.Context, id string) ([]books.Record, error) {
	if o.books() == nil {
		return nil, books.ErrNone
	}
	err := o.syncIfAble(ctx)
	if err != nil {
		return nil, err
	}
	return o.books().Call(ctx, strings.TrimSpace(id))
}

// NewCorrection says what a call should have cost.
type NewCorrection struct {
	ID     keys.Text `json:"id" doc:"The call's."`
	Cost   keys.Text `json:"cost" doc:"What the whole call should have cost its account, in money, such as 0.25."`
	Reason keys.Text `json:"reason" doc:"One line of up to 200 bytes. Callers do not see it."`
}

// Corrected answers a NewCorrection.
type Corrected struct {
	ID      string        `json:"id"`
	Account string        `json:"account"`
	Before  json.Number   `json:"before" doc:"What the call came to, with its earlier corrections."`
	Cost    json.Number   `json:"cost"`
	Added   *history.Call `json:"added,omitempty" doc:"The new record. Absent if the call came to that cost already."`
}

// maxReason is the most bytes in the reason for a correction.
const maxReason = 200

func (given NewCorrection) read() (books.Correction, error) {
	correction := books.Correction{CallID: strings.TrimSpace(string(given.ID)), Reason: strings.TrimSpace(string(given.Reason))}
	cost, err := money.Parse(string(given.Cost))
	correction.Cost = cost
	switch {
	case correction.CallID == "":
		return correction, invalid.Errorf("give the id of the call")
	case err != nil:
		return correction, invalid.Errorf("cost %.40q: %w", given.Cost, err)
	case cost < 0 || cost > store.MaxCount:
		return correction, invalid.Errorf("cost is what the whole call should have cost, from 0 to %s", money.Format(store.MaxCount))
	case correction.Reason == "" || len(correction.Reason) > maxReason || strings.ContainsFunc(correction.Reason, unicode.IsControl):
		return correction, invalid.Errorf("give a reason, on one line of up to %d bytes", maxReason)
	}
	return correction, nil
}

// Correct adds a record with the difference to a call's right cost. If there is
// none it adds nothing, so after an error it is safe to call again.
func (o *Operator) Correct(ctx context.Context, given NewCorrection) (Corrected, error) {
	correction, err := given.read()
	if err != nil {
		return Corrected{}, err
	}
	records, err := o.findCall(ctx, correction.CallID)
	if err != nil {
		return Corrected{}, err
	}
	added, err := o.gate.Keeper().Correct(ctx, correction)
	if errors.Is(err, books.ErrIsCorrection) || errors.Is(err, books.ErrNoMoney) {
		return Corrected{}, invalid.Error{Err: err}
	}
	if err != nil {
		return Corrected{}, err
	}
	cost := view.Amount(correction.Cost, true)
	result := Corrected{ID: correction.CallID, Account: records[0].Account, Before: cost, Cost: cost}
	if added != nil {
		call := history.CallOf(o.gate.Policy(), added, added.Account)
		result.Added = &call
		result.Before = view.Amount(correction.Cost-added.CostTo(added.Account).Total, true)
	}
	return result, nil
}
