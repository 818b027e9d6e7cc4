package admin

import (
	"net/http"
	"time"

	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/gate/history"
	"github.com/plangate/plangate/gate/operator"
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

// HistoryQuery picks daily usage, or calls.
type HistoryQuery struct {
	From string `json:"from,omitempty" format:"date" doc:"The first day in UTC."`
	To   string `json:"to,omitempty" format:"date" doc:"The last day in UTC."`
	PageQuery
}

func (given HistoryQuery) read(most int) (history.Query, error) {
	paging, err := given.Paging.read(most)
	if err != nil {
		return history.Query{}, err
	}
	span, err := history.ReadSpan(given.From, given.To)
	return history.Query{Account: given.Account, Span: span, After: paging.After, Limit: paging.Limit}, err
}

func (a *API) dailyUsage(r *http.Request, given HistoryQuery) (operator.Page[operator.DailyUsage], error) {
	query, err := given.read(maxPage)
	if err != nil {
		return operator.Page[operator.DailyUsage]{}, err
	}
	return pageOf(a.operator.History(r.Context(), query))
}

// DetailQuery picks daily usage, and says how finely to split it.
type DetailQuery struct {
	HistoryQuery
	By string `json:"by,omitempty" doc:"Any of key, user and plan, with commas between. Each splits the rows further."`
}

// maxDetailPage is the most rows on a page.
const maxDetailPage = 10_000

func (a *API) usageDetail(r *http.Request, given DetailQuery) (operator.Page[history.UsageDetail], error) {
	query, err := given.read(maxDetailPage)
	if err != nil {
		return operator.Page[history.UsageDetail]{}, err
	}
	by, err := history.ReadGrouping(given.By)
	if err != nil {
		return operator.Page[history.UsageDetail]{}, err
	}
	return pageOf(a.operator.Detail(r.Context(), query, by))
}
