package gate

import (
	"net/http"
	"slices"

	"github.com/plangate/plangate/gate/internal/bill"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// creditSearch finds where neither an account nor any of its parents has credit.
type creditSearch struct {
	lacks []creditLack
	// paid has the rules under which one of them can pay. The plan is nil.
	paid []*parsed.Rule
}

type creditLack struct {
	rule     *parsed.Rule
	obstacle *Obstacle
}

// takes reports whether what was found for a charge, which may be nil, is a matter of who pays.
func (s *creditSearch) takes(charge *store.Charge, purpose bill.Item, found *Obstacle) bool {
	switch {
	case !charge.NeedsCredit(), found != nil && found.Status != http.StatusPaymentRequired:
		return false
	case found != nil:
		s.lacks = append(s.lacks, creditLack{purpose.Rule, found})
	case purpose.Parent != nil || !(payment{charge: charge}).hasCount():
		// Within the caller's own count, a parent still pays.
		s.paid = append(s.paid, purpose.Rule)
	}
	return true
}

func (s *creditSearch) unpaid() (obstacles []*Obstacle) {
	for _, lack := range s.lacks {
		if !slices.Contains(s.paid, lack.rule) {
			obstacles = append(obstacles, lack.obstacle)
		}
	}
	return obstacles
}
