package operator

import (
	"context"
	"encoding/json"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/plans/view"
)

// Comparison is a page of the check of the store against the books.
type Comparison struct {
	Differences []Difference `json:"differences"`
	Checked     int          `json:"checked" doc:"How many of the store's records were compared."`
	Busy        int          `json:"busy" doc:"How many changed meanwhile, or had requests in flight, and were not short of the books."`
	Next        string       `json:"next,omitempty" doc:"Where the next page starts. Absent on the last."`
}

// Difference is an amount on which the store and the books disagree.
type Difference struct {
	Account string      `json:"account"`
	Record  string      `json:"record" doc:"Its name in the store."`
	What    string      `json:"what" doc:"Which of the record's amounts it is."`
	Store   json.Number `json:"store"`
	Books   json.Number `json:"books"`
	Money   bool        `json:"money,omitempty" doc:"The amounts are decimals of a currency."`
}

// Check compares the store's balances and long limits with the books. What differs is then repaired.
func (o *Operator) Check(ctx context.Context, paging Paging) (Comparison, error) {
	if o.books() == nil {
		return Comparison{}, books.ErrNone
	}
	found, err := o.gate.Keeper().Compare(ctx, paging.After, paging.Limit)
	comparison := Comparison{Differences: []Difference{}, Checked: found.Checked, Busy: found.Busy, Next: found.Next}
	for _, d := range found.Differences {
		comparison.Differences = append(comparison.Differences, Difference{
			Account: d.Account, Record: d.Record, What: d.What,
			Store: view.Amount(d.Store, d.Money), Books: view.Amount(d.Books, d.Money), Money: d.Money,
		})
	}
	return comparison, err
}
