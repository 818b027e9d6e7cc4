package priceimport

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/plangate/plangate/internal/money"
	"github.com/plangate/plangate/meter"
	"github.com/plangate/plangate/plans/price"
)

// YAML returns the field "prices" of a policy, with one price a line.
func (r *Result) YAML() string {
	var text strings.Builder
	text.WriteString("prices:\n")
	for _, entry := range r.Prices.Entries() {
		text.WriteString("  - " + formatEntry(entry) + "\n")
	}
	return text.String()
}

func formatEntry(entry *price.Entry) string {
	var models, each, above, tiers []string
	for _, pattern := range entry.Models {
		// A policy would read ${NAME} from the environment.
		models = append(models, strconv.Quote(strings.ReplaceAll(pattern, "${", "$${")))
	}
	for _, item := range slices.Sorted(maps.Keys(entry.Each)) {
		each = append(each, string(item)+": "+price.FormatEach(entry.Each[item]))
	}
	for _, long := range entry.Above {
		above = append(above, braces(append([]string{fmt.Sprint("tokens: ", long.Threshold)}, formatRates(long.Tokens)...)))
	}
	for _, tier := range slices.Sorted(maps.Keys(entry.Tiers)) {
		tiers = append(tiers, tier+": "+entry.Tiers[tier].String())
	}

	fields := []string{"model: " + oneOrList(models)}
	if !entry.From.IsZero() {
		fields = append(fields, "from: "+strconv.Quote(entry.From.Format(time.RFC3339)))
	}
	fields = append(fields, formatRates(entry.Tokens)...)
	if each != nil {
		fields = append(fields, "each: "+braces(each))
	}
	if above != nil {
		fields = append(fields, "above: "+oneOrList(above))
	}
	if tiers != nil {
		fields = append(fields, "tiers: "+braces(tiers))
	}
	return braces(fields)
}

func formatRates(rates price.Rates) []string {
	var fields []string
	for kind := range meter.KindCount {
		rate, has := rates[kind]
		if has {
			fields = append(fields, kind.String()+": "+money.Format(rate))
		}
	}
	return fields
}

func braces(fields []string) string { return "{" + strings.Join(fields, ", ") + "}" }

func oneOrList(items []string) string {
	if len(items) == 1 {
		return items[0]
	}
	return "[" + strings.Join(items, ", ") + "]"
}
