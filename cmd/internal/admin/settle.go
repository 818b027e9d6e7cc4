package admin

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/gate/settle"
	"github.com/plangate/plangate/internal/invalid"
)

type settlement struct {
	Ticket  string            `json:"ticket"`
	Status  int               `json:"status,omitempty" doc:"200 unless given."`
	Amount  amount            `json:"amount,omitempty" doc:"What the rules that charge by the response are charged. Money needs a decimal point."`
	Amounts map[string]amount `json:"amounts,omitempty" doc:"The same for single rules, by name."`
	Aborted bool              `json:"aborted,omitempty" doc:"Charges at least the reserve."`
}

type settled struct {
	Settled bool `json:"settled" doc:"False if it was settled before, or too late."`
}

func (a *API) settle(r *http.Request, s settlement) (settled, error) {
	s.Status = cmp.Or(s.Status, http.StatusOK)
	if s.Status < 100 || s.Status > 599 {
		return settled{}, invalid.Errorf("status is from 100 to 599")
	}
	byRule, err := s.amountsByRule()
	if err != nil {
		return settled{}, err
	}
	done, err := a.gate.Settle(r.Context(), s.Ticket, gate.Response{Status: s.Status, ByRule: byRule, Aborted: s.Aborted})
	return settled{done}, err
}

// amountsByRule reads each amount in the unit of the ticket's rule that it is for.
func (s settlement) amountsByRule() (map[string]int64, error) {
	if s.Amount == "" && len(s.Amounts) == 0 {
		return nil, nil
	}
	countsMoney, err := settle.MeteredRules(s.Ticket)
	if err != nil {
		return nil, err
	}
	rules := slices.Sorted(maps.Keys(countsMoney))
	counts := map[string]int64{}
	for name, written := range s.Amounts {
		i := slices.IndexFunc(rules, func(rule string) bool { return strings.EqualFold(rule, name) })
		if i < 0 {
			return nil, invalid.Errorf("amounts: the ticket waits for no amount under %.64q, only under %q", name, rules)
		}
		counts[rules[i]], err = written.count("the amount of "+rules[i], countsMoney[rules[i]])
		if err != nil {
			return nil, err
		}
	}
	if s.Amount == "" {
		return counts, nil
	}
	others := slices.DeleteFunc(rules, func(rule string) bool {
		_, isGiven := counts[rule]
		return isGiven
	})
	for _, rule := range others {
		if countsMoney[rule] != countsMoney[others[0]] {
			return nil, invalid.Errorf("only one of the rules %s and %s counts money, so give each its own in amounts", others[0], rule)
		}
	}
	for _, rule := range others {
		counts[rule], err = s.Amount.count("amount", countsMoney[rule])
		if err != nil {
			return nil, err
		}
	}
	return counts, nil
}
