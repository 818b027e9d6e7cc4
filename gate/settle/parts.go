package settle

import "github.com/plangate/plangate/store"

// costOfParts is what a cap in money comes to: the sum of what each of its rules would charge.
func (o *outcome) costOfParts(h *heldCharge) int64 {
	if o.notSent {
		return 0
	}
	var sum int64
	for _, part := range h.Parts {
		cost, _ := o.cost(&heldCharge{Hold: store.Hold{Reserve: part.Reserve}, Rule: part.Rule, Report: part.Report, Share: part.Share})
		sum = min(sum+min(max(cost, 0), store.MaxCount), store.MaxCount)
	}
	return sum
}
