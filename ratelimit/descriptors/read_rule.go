package descriptors

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plangate/plangate/internal/timetext"
	"github.com/plangate/plangate/internal/yamlread"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
)

// windowAligned names whole periods since 1970, which are the format's own windows.
const windowAligned = "aligned"

// readRule reads the rate_limit of the descriptor at the end of a path.
func (l *loader) readRule(descriptor yamlread.Fields, path []*node) {
	rateLimit := descriptor.Get("rate_limit")
	items := rateLimit.List()
	if len(items) == 0 {
		return
	}
	if len(items) > store.MaxLimits {
		rateLimit.Errorf("a descriptor has at most %d limits", store.MaxLimits)
		return
	}
	r := &rule{
		shadow:         flag(descriptor.Get("shadow_mode")),
		quota:          flag(descriptor.Get("quota_mode")),
		detailedMetric: flag(descriptor.Get("detailed_metric")),
	}
	metadata := descriptor.Get("metadata")
	if !isNull(metadata) {
		r.metadata = readStruct(metadata, 0)
	}

	var list []store.Limit
	var names []string
	for _, item := range items {
		fields := l.fields(item, "unit", "requests_per_unit", "unlimited", "name", "replaces", "window", "burst", "zone")
		name := literal(fields.Get("name"))
		names = append(names, name)
		r.replaces = append(r.replaces, l.readReplaces(fields.Get("replaces"))...)
		if flag(fields.Get("unlimited")) {
			if len(items) > 1 || literal(fields.Get("unit")) != "" {
				item.Check(errUnlimitedUnit)
			}
			continue
		}
		limit, ok := l.readLimit(item, fields)
		if !ok {
			continue
		}
		limit.Name = name
		limit.Shadow = r.shadow
		if slices.ContainsFunc(list, func(other store.Limit) bool { return other.ID() == limit.ID() }) {
			item.Errorf("another limit of this descriptor has the same unit and window")
		}
		list = append(list, limit)
	}
	if slices.ContainsFunc(names, func(name string) bool { return slices.Contains(r.replaces, name) }) {
		rateLimit.Check(errReplacesItself)
	}
	l.domain.addRule(r, path, list)
}

func (l *loader) readReplaces(list yamlread.Value) (names []string) {
	for _, item := range list.List() {
		fields := l.fields(item, "name")
		name := literal(fields.Get("name"))
		if name != "" {
			names = append(names, name)
		} else if !fields.Misspelt {
			item.Check(errReplacesNoName)
		}
	}
	return names
}

// readLimit reads one item of a rate_limit. If it is not ok, it has reported why.
func (l *loader) readLimit(item yamlread.Value, fields yamlread.Fields) (limit store.Limit, ok bool) {
	unit := literal(fields.Get("unit"))
	if unit == "" {
		if !fields.Misspelt {
			item.Check(errNoUnit)
		}
		return limit, false
	}
	rate, err := plans.ParseRate("1/" + unit)
	if err != nil && !errors.Is(err, store.ErrNotCalendarUnit) {
		fields.Get("unit").Check(err)
		return limit, false
	}

	limit = alignedLimit(l.readCount(item, fields.Get("requests_per_unit")), rate.Period)
	window := fields.Get("window").Choice(append(slices.Clone(store.WindowNames), windowAligned)...)
	if window >= 0 && window < len(store.WindowNames) {
		limit.Window = store.Window(window)
		limit.Aligned = false
	}
	limit.Burst = fields.Get("burst").Int(1, math.MaxUint32, 0)
	zone, stated := fields.Get("zone").Text()
	if stated {
		limit.Zone, err = timetext.LoadZone(zone)
		fields.Get("zone").Check(err)
	}
	err = validateLimit(limit, rate.Window == store.Calendar)
	if err != nil {
		item.Check(err)
		return limit, false
	}

	length, isFormatUnit := Units[strings.ToUpper(unit)]
	if isFormatUnit && !fields.Get("window").Present() {
		limit = l.config.calendar.limit(limit.Count, length)
	}
	return limit, true
}

func (l *loader) readCount(item, count yamlread.Value) int64 {
	if isNull(count) {
		l.warn(item, "there is no requests_per_unit, so every request is over this limit")
		return 0
	}
	n, err := strconv.ParseUint(strings.TrimPrefix(literal(count), "+"), 0, 32)
	if err != nil {
		count.Errorf("%q: expected a whole number from 0 to %d", count.Raw(), uint32(math.MaxUint32))
	}
	return int64(n)
}

// validateLimit is told whether the unit was written in months or years: 30d is
// as long as a month, but is not one.
func validateLimit(limit store.Limit, inMonthsOrYears bool) error {
	if limit.Aligned && limit.Zone != nil {
		return errors.New("zone needs window: calendar")
	}
	if limit.Window == store.Calendar && !limit.Aligned && limit.Period >= store.Month && !inMonthsOrYears {
		return store.ErrNotCalendarUnit
	}
	err := limit.Validate()
	if err != nil {
		return err
	}
	return newLimits(limit).oneMore.Limits[0].Validate()
}

func readStruct(v yamlread.Value, depth int) *structpb.Struct {
	fields := map[string]*structpb.Value{}
	for _, pair := range v.Pairs() {
		fields[pair.Name.Raw()] = readMetadataValue(pair.Value, depth+1)
	}
	return &structpb.Struct{Fields: fields}
}

func readMetadataValue(v yamlread.Value, depth int) *structpb.Value {
	switch {
	case depth > maxDepth:
		v.Errorf("metadata nests at most %d deep", maxDepth)
		return structpb.NewNullValue()
	case v.IsMap():
		return structpb.NewStructValue(readStruct(v, depth))
	case v.IsList():
		list := new(structpb.ListValue)
		for _, item := range v.List() {
			list.Values = append(list.Values, readMetadataValue(item, depth+1))
		}
		return structpb.NewListValue(list)
	}
	// JSON tells a number or a boolean from text, but would expand and trim text.
	if strings.Contains(v.Raw(), "${") || strings.HasPrefix(v.JSON(), `"`) {
		return structpb.NewStringValue(v.Raw())
	}
	value := new(structpb.Value)
	err := value.UnmarshalJSON([]byte(v.JSON()))
	if err != nil {
		return structpb.NewStringValue(v.Raw())
	}
	return value
}
