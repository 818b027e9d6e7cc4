package operator

import (
	"context"
	"errors"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/gate/history"
)

// ErrNoHistory says that the policy does not keep daily usage.
var ErrNoHistory = errors.New("the policy keeps no daily usage; set usage_history, such as usage_history: 90d")

// DailyUsage is what an account's admitted requests cost its plan on a day in UTC.
type DailyUsage struct {
	Date    string `json:"date"`
	Account string `json:"account"`
	Cost    int64  `json:"cost"`
}

// History lists the plan's cost by account, and then by date.
func (o *Operator) History(ctx context.Context, query history.Query) (Page[DailyUsage], error) {
	err := o.prepareExport(ctx, query)
	if err != nil {
		return Page[DailyUsage]{}, err
	}
	rows, next, err := history.PlanDays(ctx, o.books(), query)
	page := Page[DailyUsage]{Next: next}
	for _, row := range rows {
		if row.Amount > 0 {
			page.Items = append(page.Items, DailyUsage{Date: row.Day, Account: row.Account, Cost: row.Amount})
		}
	}
	return page, err
}

// Detail lists every meter's usage by account, and then by date.
func (o *Operator) Detail(ctx context.Context, query history.Query, by books.Grouping) (Page[history.UsageDetail], error) {
	err := o.prepareExport(ctx, query)
	if err != nil {
		return Page[history.UsageDetail]{}, err
	}
	rows, next, err := history.Days(ctx, o.books(), query, by)
	page := Page[history.UsageDetail]{Next: next}
	for i := range rows {
		page.Items = append(page.Items, history.DetailOf(o.gate.Policy(), &rows[i]))
	}
	return page, err
}

// prepareExport checks a query. Before the first page it waits for the usage of all
// replicas, and fails without it, as an invoice may be made of the export.
func (o *Operator) prepareExport(ctx context.Context, query history.Query) error {
	err := o.checkQuery(query)
	switch {
	case err != nil:
		return err
	case !history.KeepsDays(o.gate.Policy(), o.books()):
		return ErrNoHistory
	case query.After != "":
		return nil
	}
	return o.sync(ctx)
}

func (o *Operator) checkQuery(query history.Query) error {
	if o.books() == nil {
		return books.ErrNone
	}
	if query.Account == "" {
		return nil
	}
	return o.checkAccount(query.Account)
}
