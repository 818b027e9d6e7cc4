package store

import "time"

// MaxModels is the most models that one Daily record tells apart. What further
// ones use is counted with no model.
const MaxModels = 64

// Daily says where a charge is added to an account's history. The record gets what
// the charge finally comes to, with the parts that were credit or overage. It
// never refuses a request. ledger.ReadDaily reads it.
type Daily struct {
	// Record stands for one account, day and meter. It has the same owner as the
	// charge's Record; where that is another's, use Charge.
	Record Key `json:"record"`
	// Keep is how long the record lasts after its first charge, in whole seconds.
	Keep time.Duration `json:"-"`
	// Model, if set, gives the amount a row of its own. It is cut to MaxLabel bytes.
	Model string `json:"model,omitempty"`
}

// Charge returns a charge that only adds an amount to the day. Set its Lease and
// Reserve if the amount is a reserve.
func (d Daily) Charge(amount int64) Charge {
	if d.Model == "" {
		// The total is all that changes, and a store that knows no Daily can count that.
		return Charge{Record: d.Record, Terms: &Terms{Limits: []Limit{d.Total()}}, Cost: amount}
	}
	return Charge{Record: d.Record, Terms: &Terms{}, Cost: amount, Daily: d}
}

// Total is the counter in which the record keeps its sum. It is part of the stored format.
func (d Daily) Total() Limit {
	return Limit{Count: MaxCount, Period: d.Keep, Window: Fixed, Shadow: true}
}
