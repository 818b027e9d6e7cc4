package admin

import (
	"net/http"
	"time"

	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/gate/operator"
	"github.com/plangate/plangate/internal/invalid"
	"github.com/plangate/plangate/internal/timetext"
)

func (a *API) usage(r *http.Request, s gate.Subject) (gate.Usage, error) {
	return a.gate.Usage(r.Context(), s)
}

// Retention says how long daily usage is kept.
type Retention struct {
	Seconds int64 `json:"seconds" doc:"The policy's usage_history. 0 if it has none."`
}

func (a *API) usageRetention(*http.Request, struct{}) (Retention, error) {
	return Retention{Seconds: int64(a.gate.Policy().KeepUsage / time.Second)}, nil
}

// HistoryQuery picks daily usage.
type HistoryQuery struct {
	From string `json:"from,omitempty" format:"date" doc:"The first day in UTC."`
	To   string `json:"to,omitempty" format:"date" doc:"The last day in UTC."`
	PageQuery
}

func (a *API) dailyUsage(r *http.Request, given HistoryQuery) (operator.Page[operator.DailyUsage], error) {
	query, err := given.read(maxPage)
	if err != nil {
		return operator.Page[operator.DailyUsage]{}, err
	}
	return pageOf(a.operator.History(r.Context(), query))
}

// maxDetailPage is the most days of meters on a page. Each may have a row for every model.
const maxDetailPage = 10_000

func (a *API) usageDetail(r *http.Request, given HistoryQuery) (operator.Page[operator.UsageDetail], error) {
	query, err := given.read(maxDetailPage)
	if err != nil {
		return operator.Page[operator.UsageDetail]{}, err
	}
	return pageOf(a.operator.Detail(r.Context(), query))
}

func (given HistoryQuery) read(most int) (query operator.HistoryQuery, err error) {
	query.Account = given.Account
	query.Paging, err = given.Paging.read(most)
	if err != nil {
		return query, err
	}
	query.From, err = readDay("from", given.From, time.Time{})
	if err != nil {
		return query, err
	}
	// The store's clock, which dates usage, may be ahead of ours.
	query.To, err = readDay("to", given.To, time.Now().AddDate(0, 0, 1))
	if err == nil && given.To != "" && query.From.After(query.To) {
		err = invalid.Errorf("from is after to")
	}
	return query, err
}

func readDay(parameter, text string, ifAbsent time.Time) (time.Time, error) {
	if text == "" {
		return ifAbsent, nil
	}
	day, err := timetext.ParseTime(text)
	if err != nil {
		return day, invalid.Errorf("%s: %w", parameter, err)
	}
	return day, nil
}
