package ledger

import "time"

// DailyRow is what an account used of one meter and model on one day.
type DailyRow struct {
	Model string
	// Amount includes Overage and Credit.
	Amount, Overage, Credit int64
}

// ReadDaily returns the rows of a store.Daily record, by model.
func ReadDaily(data []byte, now time.Time) ([]DailyRow, error) {
	summary, err := Summarize(data, now)
	if err != nil || summary.Used == 0 {
		return nil, err
	}
	return []DailyRow{{Amount: summary.Used}}, nil
}
