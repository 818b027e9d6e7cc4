package meter

import (
	"slices"
	"strings"
)

// baseTiers are vendors' words for the list price. Capacity that the seller has
// bought in advance has no price by the token, so it counts as that too.
var baseTiers = []string{
	"", "auto", "default", "standard", "standard_only", "on_demand", "global", "not_available",
	"unspecified", "service_tier_unspecified", "traffic_type_unspecified",
	"scale", "reserved", "provisioned", "provisioned_throughput",
}

var tierHeaders = fromVendors(func(v vendor) []string { return v.tierHeaders })

// maxTier is the most bytes that are kept of a tier's name.
const maxTier = 64

// tierNamed gives a tier its one name, which is "" for the list price.
func tierNamed(word string) string {
	word = strings.ToLower(strings.TrimSpace(word))
	if slices.Contains(baseTiers, word) {
		return ""
	}
	word = strings.TrimPrefix(word, "on_demand_")
	return strings.ToValidUTF8(word[:min(len(word), maxTier)], "")
}
