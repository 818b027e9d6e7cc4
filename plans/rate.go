package plans

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/plangate/plangate/internal/money"
	"github.com/plangate/plangate/internal/timetext"
	"github.com/plangate/plangate/store"
)

var ratePattern = regexp.MustCompile(`^(?i)(.*?)\s*(?:/|\sper\s)\s*(.*)$`)

// ParseRate reads COUNT/PERIOD, such as "5/s", "20/15min" or "1000 per day". The
// window is a calendar one for a month or a year, and sliding otherwise.
func ParseRate(text string) (store.Limit, error) {
	rate, err := parseRate(text, false)
	if err != nil {
		return store.Limit{}, err
	}
	return rate.Limit, rate.Validate()
}

// rate is a count per period, as it was written.
type rate struct {
	store.Limit
	// fitsCalendar is false for "30d" and "365d", which are as long as a
	// calendar's month and year but do not name them.
	fitsCalendar bool
}

func parseRate(text string, isMoney bool) (rate, error) {
	// Fields also splits at the no-break spaces of text pasted from a page.
	parts := ratePattern.FindStringSubmatch(strings.Join(strings.Fields(text), " "))
	if parts == nil {
		return rate{}, errors.New("a rate is COUNT/PERIOD, such as 5/s or 20_000/day, with no commas")
	}
	count, err := parseCount(parts[1], isMoney)
	if err != nil {
		return rate{}, err
	}
	period, unit, err := timetext.ParsePeriod(parts[2])
	if err != nil {
		return rate{}, err
	}
	limit := store.Limit{Count: count, Period: period, Money: isMoney}
	if unit.Length >= store.Month {
		limit.Window = store.Calendar
	}
	return rate{Limit: limit, fitsCalendar: period == unit.Length || period < store.Month}, nil
}

func parseCount(text string, isMoney bool) (int64, error) {
	if strings.HasPrefix(text, "-") {
		return 0, errors.New("the count is negative")
	}
	amount, moneyErr := money.Parse(text)
	if isMoney && amount > store.MaxCount {
		return 0, fmt.Errorf("a limit in money is at most %s", money.Format(store.MaxCount))
	}
	if isMoney {
		return amount, moneyErr
	}
	if moneyErr == nil && strings.Contains(text, ".") {
		return 0, errors.New("the count must be a whole number; " +
			"decimals are money, for a rule with charge: {llm: cost} or a charge such as 0.01")
	}
	count, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("the count must be a whole number from 0 to %d, in digits and _", int64(store.MaxCount))
	}
	return count, nil
}
