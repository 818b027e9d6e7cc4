package gate

import (
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/gate/history"
	"github.com/plangate/plangate/gate/internal/records"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// The values of usage_path's parameter show.
const (
	showDays  = "days"
	showCalls = "calls"
)

const (
	// The most rows on a page that a caller gets.
	daysPerPage  = 1000
	callsPerPage = 100
	// historyCost leaves a caller 5 pages a second of usagePathTerms.
	historyCost = 20
	// historyTimeout is how long the books may take for a page.
	historyTimeout = 2 * time.Second
)

// readingTerms count the milliseconds that the books spend on a caller's pages. The time of
// a page grows with the account, so a limit on pages alone would not bound the load.
var readingTerms = &store.Terms{Limits: []store.Limit{{Name: "usage_path/minute", Count: 6000, Period: time.Minute}}}

// readingRecord stands in place of a rule's name for the record that has readingTerms.
const readingRecord = records.UsagePath + ":reading"

// callerHistory is a page of a caller's days or calls.
type callerHistory struct {
	Account string `json:"account"`
	// KeyID is set if the page has only that key's usage.
	KeyID string                `json:"key_id,omitempty"`
	Days  []history.UsageDetail `json:"days,omitzero"`
	Calls []history.Call        `json:"calls,omitzero"`
	Next  string                `json:"next,omitempty"`
}

// checkMayReadHistory refuses a caller who has no history, or must not see it.
func (g *Gate) checkMayReadHistory(a *assessment) *refusal {
	forbidden := func(detail string) *refusal {
		return &refusal{Reason: Forbidden, Status: http.StatusForbidden, Detail: detail}
	}
	switch {
	case !history.KeepsDays(a.policy.Policy, g.Books()):
		return forbidden("This API keeps no history of days and calls.")
	case a.caller.Account == "":
		return unauthenticated(a.policy, "")
	case slices.ContainsFunc(a.narrowings, narrowing.namesOrigins):
		// Every visitor of the page has the key, and would see what all the others did.
		return forbidden("A key for web pages may not read days and calls.")
	}
	return nil
}

// readHistoryQuery takes from, to and cursor. A key with a cap or an allow of its own
// is not trusted with the whole account, so it gets only its own usage.
func readHistoryQuery(a *assessment, parameters url.Values) (history.Query, error) {
	query := history.Query{Account: a.caller.Account}
	plan := a.caller.plan
	if plan.KeyAllow != nil || plan.KeyCap != (parsed.Cap{}) {
		query.KeyID = a.caller.KeyID
	}
	after, err := base64.RawURLEncoding.DecodeString(parameters.Get("cursor"))
	if err != nil {
		return query, store.ErrBadCursor
	}
	query.After = string(after)
	query.Span, err = history.ReadSpan(parameters.Get("from"), parameters.Get("to"))
	return query, err
}

// answerHistory answers a request for usage_path that has the parameter show.
func (g *Gate) answerHistory(ctx context.Context, a *assessment, parameters url.Values) *Decision {
	show := strings.ToLower(parameters.Get("show"))
	if show != showDays && show != showCalls {
		return answerRefusal(a, badRequest("The parameter show is days or calls."))
	}
	refused := g.checkMayReadHistory(a)
	if refused != nil {
		return answerRefusal(a, refused)
	}
	query, err := readHistoryQuery(a, parameters)
	if err != nil {
		return answerRefusal(a, badParameter(err))
	}
	pages := g.pollCharge(ctx, a, records.UsagePath, usagePathTerms, historyCost)
	reading := g.pollCharge(ctx, a, readingRecord, readingTerms, 1)
	turnedAway := g.admitPoll(ctx, a, pages, reading)
	if turnedAway != nil {
		return turnedAway
	}

	limited, cancel := context.WithTimeout(ctx, historyTimeout)
	defer cancel()
	_ = g.Keeper().Flush(limited) // If the books are down, reading them fails too.
	start := time.Now()
	page, err := g.readHistory(limited, a, show, query)

	// The time is owed also by a caller who has hung up, and past the limit.
	reading.Cost = time.Since(start).Milliseconds()
	reading.Need = 0
	if reading.Cost > 0 {
		g.admitPoll(context.WithoutCancel(ctx), a, reading)
	}
	switch {
	case errors.Is(err, store.ErrBadCursor):
		return answerRefusal(a, badParameter(err))
	case err != nil:
		return answerRefusal(a, unavailable("The history cannot be read now.", err))
	}
	return answerReport(a, page)
}

func badParameter(err error) *refusal {
	return badRequest("A parameter is wrong: " + err.Error() + ".")
}

func (g *Gate) readHistory(ctx context.Context, a *assessment, show string, query history.Query) (page callerHistory, err error) {
	page = callerHistory{Account: query.Account, KeyID: query.KeyID}
	var next string
	if show == showDays {
		page.Days, next, err = g.readOwnDays(ctx, a, query)
	} else {
		page.Calls, next, err = g.readOwnCalls(ctx, a, query)
	}
	page.Next = base64.RawURLEncoding.EncodeToString([]byte(next))
	return page, err
}

func (g *Gate) readOwnDays(ctx context.Context, a *assessment, query history.Query) ([]history.UsageDetail, string, error) {
	query.Limit = daysPerPage
	rows, next, err := history.Days(ctx, g.Books(), query, books.Grouping{Model: true})
	days := []history.UsageDetail{}
	for i, row := range rows {
		if row.Overage != 0 || row.Credit != 0 || !a.hidesMeter(row.Meter) {
			days = append(days, history.DetailOf(a.policy.Policy, &rows[i]))
		}
	}
	return days, next, err
}

// readOwnCalls leaves out the calls of the account's children, what its parents were charged, and operators' reasons.
func (g *Gate) readOwnCalls(ctx context.Context, a *assessment, query history.Query) ([]history.Call, string, error) {
	query.Limit = callsPerPage
	const withChildren = false
	found, next, err := history.Calls(ctx, g.Books(), query, withChildren)
	calls := []history.Call{}
	for _, record := range found {
		record.Reason = ""
		record.Charges = slices.DeleteFunc(record.Charges, func(c books.Charge) bool {
			return c.Account != query.Account || c.Overage == 0 && c.Credit == 0 && a.hidesMeter(c.Meter)
		})
		calls = append(calls, history.CallOf(a.policy.Policy, &record, query.Account))
	}
	return calls, next, err
}

// hidesMeter reports whether a meter is a rule of which the caller has only hidden limits.
func (a *assessment) hidesMeter(meter books.Meter) bool {
	rule := a.policy.Rule(meter.Rule)
	if rule == nil {
		return false
	}
	limits := a.caller.plan.TermsOf(rule).Limits
	return len(limits) > 0 && !slices.ContainsFunc(limits, func(limit store.Limit) bool { return !limit.Hidden })
}
