package answer

import (
	"encoding/json"
	"strconv"

	"github.com/plangate/plangate/gate/internal/bill"
	"github.com/plangate/plangate/internal/money"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/plans/view"
	"github.com/plangate/plangate/store"
)

// LimitStatus is one limit as a decision left it. If it is Money, its amounts are
// millionths here and decimals in JSON.
type LimitStatus struct {
	Name   string `json:"name"`
	Rate   string `json:"rate"`
	Window string `json:"window" enum:"sliding,fixed,calendar,bucket"`
	Model  string `json:"model,omitempty" doc:"Set where a rule counts each model apart."`
	Parent string `json:"parent,omitempty" doc:"The account whose limit it is, if that is not the caller's."`
	CapOf  string `json:"cap_of,omitempty" enum:"account,key" doc:"Set if the limit is a cap."`
	Money  bool   `json:"money,omitempty"`
	Shadow bool   `json:"shadow,omitempty"`
	Hidden bool   `json:"hidden,omitempty"`

	Limit int64 `json:"-"`
	// Used includes CreditUsed and Overage.
	Used int64 `json:"-"`
	// Remaining is what is left of Limit, without credit or overage.
	Remaining int64 `json:"-"`
	Reset     int64 `json:"reset" doc:"The seconds until more remains."`

	// Beyond is "credit", "overage" or "". It says which of the next fields apply.
	Beyond string `json:"beyond,omitempty" enum:"credit,overage"`
	// CreditUsed is what this period has drawn, and Credit the balance. A usage
	// report always has the balance; a decision has it once Remaining is 0.
	CreditUsed, Credit int64 `json:"-"`
	// Overage is this period's excess that no credit paid. Cap is the most that Used may reach, or 0.
	Overage, Cap int64 `json:"-"`
}

// Limits lists each limit that applied.
func (d *Decision) Limits() []LimitStatus { return limitStatuses(d.charges, d.items, d.standings) }

// LimitStatuses lists the limits of a bill, in the state that the store gave.
func LimitStatuses(b *bill.Bill, standings []store.Standing) []LimitStatus {
	return limitStatuses(b.Charges, b.Items, standings)
}

func limitStatuses(charges []store.Charge, items []bill.Item, standings []store.Standing) []LimitStatus {
	statuses := []LimitStatus{}
	for i, standing := range standings {
		for j, usage := range standing.Limits {
			status := limitStatus(Gauge{Limit: &charges[i].Terms.Limits[j], Usage: usage}, standing.Credit)
			status.Model = charges[i].Label
			status.CapOf = string(items[i].Cap)
			status.Parent = items[i].ParentAccount()
			statuses = append(statuses, status)
		}
	}
	return statuses
}

func limitStatus(gauge Gauge, credit int64) LimitStatus {
	limit := gauge.Limit
	status := LimitStatus{
		Name:      limit.Name,
		Rate:      parsed.FormatRate(limit),
		Window:    limit.Window.String(),
		Money:     limit.Money,
		Shadow:    limit.Shadow,
		Hidden:    limit.Hidden,
		Limit:     limit.Capacity(),
		Used:      gauge.Usage.Used,
		Remaining: gauge.Remaining(),
		Reset:     gauge.ResetSeconds(),
	}
	switch limit.Beyond {
	case store.BeyondCredit:
		status.Beyond = "credit"
		status.CreditUsed = gauge.Usage.Beyond
		status.Credit = credit
	case store.BeyondOverage:
		status.Beyond = "overage"
		status.Overage = gauge.Usage.Beyond - gauge.Usage.Prepaid
		status.CreditUsed = gauge.Usage.Prepaid
		status.Credit = credit
		status.Cap = limit.Cap
	}
	return status
}

// Format writes one of the status's amounts for people.
func (s LimitStatus) Format(amount int64) string { return money.FormatCount(amount, s.Money) }

// statusFields is a LimitStatus without its methods.
type statusFields LimitStatus

// statusJSON is a LimitStatus as JSON has it: money is a decimal there.
type statusJSON struct {
	*statusFields
	Limit      json.Number `json:"limit"`
	Used       json.Number `json:"used"`
	Remaining  json.Number `json:"remaining"`
	CreditUsed json.Number `json:"credit_used,omitempty"`
	Credit     json.Number `json:"credit,omitempty"`
	Overage    json.Number `json:"overage,omitempty"`
	Cap        json.Number `json:"cap,omitempty"`
}

// MarshalJSON writes money as decimals, and only the amounts that apply.
func (s LimitStatus) MarshalJSON() ([]byte, error) {
	amount := func(count int64) json.Number { return view.Amount(count, s.Money) }
	out := statusJSON{
		statusFields: (*statusFields)(&s),
		Limit:        amount(s.Limit),
		Used:         amount(s.Used),
		Remaining:    amount(s.Remaining),
	}
	switch s.Beyond {
	case "credit":
		out.CreditUsed = amount(s.CreditUsed)
		out.Credit = amount(s.Credit)
	case "overage":
		out.Overage = amount(s.Overage)
	}
	if s.Beyond == "overage" && (s.CreditUsed != 0 || s.Credit != 0) {
		out.CreditUsed = amount(s.CreditUsed)
		out.Credit = amount(s.Credit)
	}
	if s.Cap > 0 {
		out.Cap = amount(s.Cap)
	}
	return json.Marshal(out)
}

// UnmarshalJSON reads what MarshalJSON writes.
func (s *LimitStatus) UnmarshalJSON(data []byte) error {
	in := statusJSON{statusFields: (*statusFields)(s)}
	err := json.Unmarshal(data, &in)
	if err != nil {
		return err
	}
	for field, number := range map[*int64]json.Number{
		&s.Limit: in.Limit, &s.Used: in.Used, &s.Remaining: in.Remaining,
		&s.CreditUsed: in.CreditUsed, &s.Credit: in.Credit, &s.Overage: in.Overage, &s.Cap: in.Cap,
	} {
		switch {
		case number == "":
			*field = 0
		case s.Money:
			*field, err = money.Parse(number.String())
		default:
			*field, err = strconv.ParseInt(number.String(), 10, 64)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
