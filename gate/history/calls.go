package history

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/plans/view"
	"github.com/plangate/plangate/store"
)

// Call is the record of a call, or of a correction to one.
type Call struct {
	ID       string           `json:"id" doc:"The response had it as x-plangate-call."`
	Time     time.Time        `json:"time" doc:"When the call was admitted, or the correction was made."`
	Account  string           `json:"account"`
	KeyID    string           `json:"key_id"`
	User     string           `json:"user" doc:"The end user whom the request names."`
	Method   string           `json:"method"`
	Path     string           `json:"path" doc:"It has no query."`
	Status   int              `json:"status" doc:"0 if no response was seen."`
	Model    string           `json:"model"`
	Usage    map[string]int64 `json:"usage" doc:"The tokens and items, by kind."`
	Cost     json.Number      `json:"cost" doc:"In money, with overage and credit. In a parent's list it is the parent's. A correction has the difference."`
	Overage  json.Number      `json:"overage"`
	Credit   json.Number      `json:"credit"`
	Basis    books.Basis      `json:"basis" enum:"reported,estimated,unpriced,lost"`
	Corrects string           `json:"corrects,omitempty" doc:"The id of the call to which this record adds."`
	Reason   string           `json:"reason,omitempty" doc:"Why the correction was made."`
	Charges  []Charge         `json:"charges,omitempty" doc:"What it adds to the daily usage of its account and of each parent."`
}

// Charge is what a call used of one meter of one account.
type Charge struct {
	Account string `json:"account"`
	Meter   string `json:"meter" doc:"plan, or a rule's name."`
	Amounts
}

// CallOf shows a record, with its cost to a payer: its account, or a parent of that.
func CallOf(policy *plans.Policy, record *books.Record, payer string) Call {
	cost := record.CostTo(payer)
	call := Call{
		ID:       record.ID,
		Time:     record.Time.UTC().Truncate(time.Millisecond),
		Account:  record.Account,
		KeyID:    record.KeyID,
		User:     record.User,
		Method:   record.Method,
		Path:     record.Path,
		Status:   record.Status,
		Model:    record.Model,
		Usage:    record.Usage,
		Cost:     view.Amount(cost.Total, true),
		Overage:  view.Amount(cost.Overage, true),
		Credit:   view.Amount(cost.Credit, true),
		Basis:    record.Basis,
		Corrects: record.Corrects,
		Reason:   record.Reason,
	}
	if call.Usage == nil {
		call.Usage = map[string]int64{}
	}
	for _, c := range record.Charges {
		if !c.OnlyCounts {
			amounts := amountsOf(c.Meter, c.Amount, c.Overage, c.Credit)
			call.Charges = append(call.Charges, Charge{Account: c.Account, Meter: MeterName(policy, c.Meter), Amounts: amounts})
		}
	}
	return call
}

func (q *Query) callFilter() books.CallFilter {
	return books.CallFilter{KeyID: q.KeyID, From: q.From, Until: q.Until}
}

// positionFormat writes a books.Position.
const positionFormat = "%d.%d"

// Calls reads a page of an account's records, newest first, and the position of the
// next page, or "". withChildren adds the calls that it was charged for as a parent.
func Calls(ctx context.Context, from *books.Books, query Query, withChildren bool) (records []books.Record, next string, err error) {
	var before books.Position
	if query.After != "" {
		_, err = fmt.Sscanf(query.After, positionFormat, &before.At, &before.Number)
		if err != nil {
			return nil, "", store.ErrBadCursor
		}
	}
	filter := query.callFilter()
	filter.WithChildren = withChildren
	records, err = from.CallsOf(ctx, query.Account, filter, before, query.Limit+1)
	if err != nil || len(records) <= query.Limit {
		return records, "", err
	}
	last := records[query.Limit-1].Position()
	return records[:query.Limit], fmt.Sprintf(positionFormat, last.At, last.Number), nil
}

// Feed reads a page of all accounts' records, in the order in which they were written.
// The position that it gives stays good after the last page.
func Feed(ctx context.Context, from *books.Books, query Query) (feed books.Feed, position string, err error) {
	var after int64
	if query.After != "" {
		after, err = strconv.ParseInt(query.After, 10, 64)
		if err != nil || after < 0 {
			return feed, "", store.ErrBadCursor
		}
	}
	feed, err = from.CallsAfter(ctx, after, query.callFilter(), query.Limit)
	return feed, strconv.FormatInt(feed.Last, 10), err
}
