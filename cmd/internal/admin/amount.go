package admin

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/plangate/plangate/internal/invalid"
	"github.com/plangate/plangate/internal/money"
	"github.com/plangate/plangate/store"
)

// amount is a cost as it was written: a JSON number, or a string that has one. It is "" if absent.
type amount json.Number

// UnmarshalJSON implements json.Unmarshaler.
func (a *amount) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, (*json.Number)(a)) }

// Schema implements huma.SchemaProvider.
func (amount) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{OneOf: []*huma.Schema{{Type: huma.TypeNumber}, {Type: huma.TypeString}}}
}

// count returns the amount as the store counts it. Money must be written as a decimal,
// since a whole number could as well be millionths or cents.
func (a amount) count(field string, isMoney bool) (count int64, err error) {
	text := string(a)
	if isMoney && strings.Contains(strings.ToLower(text), "e-") {
		// Python and Go write small numbers so.
		small, _ := json.Number(a).Float64() // One that is out of range is refused below.
		text = strconv.FormatFloat(small, 'f', -1, 64)
	}
	if isMoney {
		count, err = money.Parse(text)
	} else {
		count, err = strconv.ParseInt(text, 10, 64)
	}
	switch {
	case err != nil && isMoney:
		return 0, invalid.Errorf("%s: %w", field, err)
	case err != nil:
		return 0, invalid.Errorf("%s is no money here, so it must be a whole number", field)
	case isMoney && count > 0 && !strings.Contains(text, "."):
		advice := fmt.Sprintf(`write "%s", or "%s" if you mean millionths`, money.Format(count), money.Format(count/money.One))
		return 0, invalid.Errorf("%s is money here, so it needs a decimal point: %s", field, advice)
	case count < 0 || count > store.MaxCount:
		return 0, invalid.Errorf("%s is not negative, and at most %s", field, money.FormatCount(store.MaxCount, isMoney))
	}
	return count, nil
}
