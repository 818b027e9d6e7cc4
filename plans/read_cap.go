package plans

import (
	"slices"
	"strings"

	"github.com/plangate/plangate/internal/yamlread"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// readCap reads one limit or several. Those with a decimal are money.
func (p *Policy) readCap(v yamlread.Value, level parsed.Level) parsed.Cap {
	items := v.List()
	if len(items) > store.MaxLimits {
		v.Errorf("a cap has at most %d limits", store.MaxLimits)
		return parsed.Cap{}
	}
	ofCost := limitReader{owner: string(level) + "-cap"}
	ofMoney := limitReader{owner: string(level) + "-spend-cap", money: true}
	var cost, money []yamlread.Value
	for _, item := range items {
		if checkCapLimit(item) {
			money = append(money, item)
		} else {
			cost = append(cost, item)
		}
	}
	return parsed.Cap{Cost: p.capTerms(ofCost, cost), Money: p.capTerms(ofMoney, money)}
}

// checkCapLimit reports the fields that a cap's limit cannot have, and returns whether its count is a decimal.
func checkCapLimit(item yamlread.Value) (isMoney bool) {
	rate := item
	if item.IsMap() {
		rate = item.Fields("rate", "window", "burst", "zone").Get("rate")
	}
	if rate.IsList() {
		rate.Errorf("write a cap as COUNT/PERIOD, such as 3/min or 30.00/month")
	}
	parts := ratePattern.FindStringSubmatch(strings.Join(strings.Fields(rate.Expanded()), " "))
	return parts != nil && strings.Contains(parts[1], ".")
}

// capTerms returns nil for no limits.
func (p *Policy) capTerms(reader limitReader, items []yamlread.Value) *store.Terms {
	if len(items) == 0 {
		return nil
	}
	limits, _ := reader.finish(reader.readLimits(items))
	return &store.Terms{Limits: limits, Lease: p.unlimited.Terms.Lease}
}

// checkCapCounts reports a cap in money that nothing would ever count in.
func (p *Policy) checkCapCounts(v yamlread.Value, limits parsed.Cap) {
	if limits.Money != nil && !slices.ContainsFunc(p.Rules, (*parsed.Rule).SpendsMoney) {
		v.Errorf("a decimal is money, but no rule of the policy charges money; write a whole number to cap requests")
	}
}
