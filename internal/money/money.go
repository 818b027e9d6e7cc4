// Package money reads and writes amounts of money, which are counted in
// millionths of a currency's unit.
package money

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// One is one unit of the currency, such as a dollar.
const One = 1_000_000

var decimal = regexp.MustCompile(`^(-?)([0-9]{1,12})(?:\.([0-9]{1,6}))?$`)

var errNotDecimal = errors.New("an amount of money is a number such as 50 or 0.25, " +
	"with at most 6 decimals and no comma or currency sign")

// Parse reads a decimal, such as "50", "1_000.25" or "-0.5", as millionths.
func Parse(text string) (int64, error) {
	parts := decimal.FindStringSubmatch(strings.ReplaceAll(strings.TrimSpace(text), "_", ""))
	if parts == nil {
		return 0, errNotDecimal
	}
	sign, whole, fraction := parts[1], parts[2], parts[3]
	return strconv.ParseInt(sign+whole+fraction+strings.Repeat("0", 6-len(fraction)), 10, 64)
}

// Format writes millionths as a decimal with two to six places: "50.00", "0.00175".
func Format(millionths int64) string {
	sign := ""
	size := uint64(millionths)
	if millionths < 0 {
		sign = "-"
		size = -size
	}
	fraction := fmt.Sprintf("%06d", size%One)
	return fmt.Sprintf("%s%d.%s%s", sign, size/One, fraction[:2], strings.TrimRight(fraction[2:], "0"))
}

// FormatCount writes a count as money if it is money, and otherwise as a whole number.
func FormatCount(count int64, isMoney bool) string {
	if isMoney {
		return Format(count)
	}
	return strconv.FormatInt(count, 10)
}
