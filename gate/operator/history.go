package operator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/plangate/plangate/gate/internal/records"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store/ledger"
)

// ErrNoHistory says that the policy does not keep daily usage.
var ErrNoHistory = errors.New("the policy keeps no daily usage; set usage_history, such as usage_history: 90d")

// HistoryQuery picks daily usage.
type HistoryQuery struct {
	// Account is "" for all accounts.
	Account string
	// From and To are the first and the last day, in UTC.
	From, To time.Time
	Paging
}

// DailyUsage is what an account's admitted requests cost its plan on a day in UTC.
type DailyUsage struct {
	Date    string `json:"date"`
	Account string `json:"account"`
	Cost    int64  `json:"cost"`
}

// UsageDetail is what an account used of one meter and model on a day in UTC.
type UsageDetail struct {
	Date    string      `json:"date"`
	Account string      `json:"account"`
	Meter   string      `json:"meter" doc:"plan, or a rule's name."`
	Model   string      `json:"model" doc:"Empty if the meter reads none, and for a day's models after the first 64."`
	Amount  json.Number `json:"amount" doc:"Includes overage and credit."`
	Overage json.Number `json:"overage"`
	Credit  json.Number `json:"credit"`
	Money   bool        `json:"money,omitempty" doc:"The amounts are decimals of a currency."`
}

// History lists the plan's cost by account, and then by date.
func (o *Operator) History(ctx context.Context, query HistoryQuery) (Page[DailyUsage], error) {
	days, err := o.readDays(ctx, query, func(m meter) bool { return m == meterOfPlan })
	page := Page[DailyUsage]{Next: days.Next}
	for _, day := range days.Items {
		if day.total() > 0 {
			page.Items = append(page.Items, DailyUsage{Date: day.date, Account: day.account, Cost: day.total()})
		}
	}
	return page, err
}

// Detail lists every meter's usage by account. The limit counts meters' days,
// each of which has a row for each model.
func (o *Operator) Detail(ctx context.Context, query HistoryQuery) (Page[UsageDetail], error) {
	days, err := o.readDays(ctx, query, func(meter) bool { return true })
	page := Page[UsageDetail]{Next: days.Next}
	for _, day := range days.Items {
		for _, row := range day.rows {
			page.Items = append(page.Items, UsageDetail{
				Date:    day.date,
				Account: day.account,
				Meter:   day.meter.name,
				Model:   row.Model,
				Amount:  day.meter.amount(row.Amount),
				Overage: day.meter.amount(row.Overage),
				Credit:  day.meter.amount(row.Credit),
				Money:   day.meter.isMoney,
			})
		}
	}
	return page, err
}

// meterDay is the record of one account, meter and day.
type meterDay struct {
	record  string
	account string
	date    string
	meter   meter
	rows    []ledger.DailyRow
}

func (d meterDay) total() (sum int64) {
	for _, row := range d.rows {
		sum += row.Amount
	}
	return sum
}

// parseDay reports false for a record that has no daily usage.
func parseDay(policy *plans.Policy, record string) (meterDay, bool) {
	owner, _ := records.Parse(record)
	day := meterDay{record: record, account: owner.Account, meter: meterOfPlan}
	var isDay bool
	day.date, isDay = strings.CutPrefix(owner.Rule, records.Day)
	if isDay {
		return day, true
	}
	dateAndMeter, isDay := strings.CutPrefix(owner.Rule, records.Meter)
	if !isDay {
		return meterDay{}, false
	}
	date, stored, _ := strings.Cut(dateAndMeter, ":")
	day.date = date
	day.meter = storedMeter(policy, stored)
	return day, true
}

func (o *Operator) readDays(ctx context.Context, query HistoryQuery, isWanted func(meter) bool) (Page[meterDay], error) {
	if o.gate.Policy().KeepUsage == 0 {
		return Page[meterDay]{}, ErrNoHistory
	}
	page, err := o.listDays(ctx, query, isWanted)
	if err != nil {
		return Page[meterDay]{}, err
	}
	now, err := o.store.Now(ctx)
	if err != nil {
		return Page[meterDay]{}, err
	}
	return page, o.fillDays(ctx, page.Items, now)
}

// maxReadsPerPage ends a page whose dates leave out most records, so that it costs a bounded time.
const maxReadsPerPage = 200

// listDays returns a page of days without their rows.
func (o *Operator) listDays(ctx context.Context, query HistoryQuery, isWanted func(meter) bool) (Page[meterDay], error) {
	policy := o.gate.Policy()
	prefix := o.names().AccountsPrefix()
	if query.Account != "" {
		prefix = o.names().Account(query.Account, "@").Name
	}
	first := query.From.Format(time.DateOnly)
	last := query.To.Format(time.DateOnly)

	page := Page[meterDay]{Next: query.After}
	for range maxReadsPerPage {
		names, err := o.store.Names(ctx, prefix, page.Next, namesPerRead)
		if err != nil {
			return page, err
		}
		for _, name := range names {
			day, isDay := parseDay(policy, name)
			if isDay && day.date >= first && day.date <= last && isWanted(day.meter) {
				if len(page.Items) == query.Limit {
					return page, nil
				}
				page.Items = append(page.Items, day)
			}
			page.Next = name
		}
		if len(names) < namesPerRead {
			page.Next = ""
			break
		}
	}
	return page, nil
}

// fillDays reads the rows of some days.
func (o *Operator) fillDays(ctx context.Context, days []meterDay, now time.Time) error {
	names := make([]string, len(days))
	for i, day := range days {
		names[i] = day.record
	}
	data, err := o.store.Read(ctx, names)
	if err != nil {
		return err
	}
	for i := range days {
		days[i].rows, err = ledger.ReadDaily(data[i], now)
		if err != nil {
			return fmt.Errorf("%s: %w", names[i], err)
		}
	}
	return nil
}
