package admin

import (
	"net/http"
	"time"

	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/gate/operator"
	"github.com/plangate/plangate/internal/invalid"
	"github.com/plangate/plangate/internal/timetext"
)

func subjectIn(r *http.Request) gate.Subject {
	query := r.URL.Query()
	return gate.Subject{Account: query.Get("account"), Address: query.Get("address")}
}

func (a *API) usage(r *http.Request) (gate.Usage, error) {
	return a.gate.Usage(r.Context(), subjectIn(r))
}

func (a *API) dailyUsage(r *http.Request) (Page[operator.DailyUsage], error) {
	query, err := readHistoryQuery(r, MaxPage)
	if err != nil {
		return Page[operator.DailyUsage]{}, err
	}
	return pageOf(a.operator.History(r.Context(), query))
}

// maxDetailPage is the most days of meters on a page. Each may have a row for every model.
const maxDetailPage = 10_000

func (a *API) usageDetail(r *http.Request) (Page[operator.UsageDetail], error) {
	query, err := readHistoryQuery(r, maxDetailPage)
	if err != nil {
		return Page[operator.UsageDetail]{}, err
	}
	return pageOf(a.operator.Detail(r.Context(), query))
}

func readHistoryQuery(r *http.Request, most int) (query operator.HistoryQuery, err error) {
	query.Account = r.URL.Query().Get("account")
	query.Paging, err = readPaging(r, most)
	if err != nil {
		return query, err
	}
	query.From, err = readDay(r, "from", time.Time{})
	if err != nil {
		return query, err
	}
	// The store's clock, which dates usage, may be ahead of ours.
	query.To, err = readDay(r, "to", time.Now().AddDate(0, 0, 1))
	if err == nil && r.URL.Query().Get("to") != "" && query.From.After(query.To) {
		err = invalid.Errorf("from is after to")
	}
	return query, err
}

func readDay(r *http.Request, parameter string, ifAbsent time.Time) (time.Time, error) {
	text := r.URL.Query().Get(parameter)
	if text == "" {
		return ifAbsent, nil
	}
	day, err := timetext.ParseTime(text)
	if err != nil {
		return day, invalid.Errorf("%s: %w", parameter, err)
	}
	return day, nil
}
