package price

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/plangate/plangate/internal/money"
)

// Factor multiplies a cost. It is in millionths.
type Factor int64

// One changes nothing, and MaxFactor is the highest.
const (
	One       Factor = 1_000_000
	MaxFactor        = 1000 * One
)

// ParseFactor reads a decimal such as "1.2".
func ParseFactor(text string) (Factor, error) {
	millionths, err := money.Parse(text)
	factor := Factor(millionths)
	if err != nil || factor <= 0 || factor > MaxFactor {
		return 0, errors.New("a factor is a number such as 1.2 or 0.5: above 0, up to 1000, and with at most 6 decimals")
	}
	return factor, nil
}

// String has no more decimals than the factor needs.
func (f Factor) String() string {
	return strings.TrimSuffix(strings.TrimRight(money.Format(int64(f)), "0"), ".")
}

const trillion = 1_000_000_000_000

var eachPattern = regexp.MustCompile(`^([0-9]{1,6})(?:\.([0-9]{1,12}))?$`)

// ParseEach reads the price of an item as trillionths, since a character or a
// second may cost less than a millionth.
func ParseEach(text string) (int64, error) {
	parts := eachPattern.FindStringSubmatch(strings.ReplaceAll(text, "_", ""))
	if parts == nil {
		return 0, errors.New("the price of an item is a number below a million, such as 0.01, " +
			"with at most 12 decimals and no comma or currency sign")
	}
	whole, fraction := parts[1], parts[2]
	return strconv.ParseInt(whole+fraction+strings.Repeat("0", 12-len(fraction)), 10, 64)
}

// FormatEach writes trillionths with two to twelve decimals.
func FormatEach(trillionths int64) string {
	fraction := fmt.Sprintf("%012d", trillionths%trillion)
	return fmt.Sprintf("%d.%s%s", trillionths/trillion, fraction[:2], strings.TrimRight(fraction[2:], "0"))
}
