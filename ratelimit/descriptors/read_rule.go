package descriptors

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plangate/plangate/internal/yamlread"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
)

// windowAligned is the format's own window, and the default.
const windowAligned = "aligned"

// readRule reads the fields of a descriptor. It returns nil if that has no rate_limit.
func (l *loader) readRule(descriptor yamlread.Fields) *rule {
	items := descriptor.Get("rate_limit").List()
	if len(items) > store.MaxLimits {
		descriptor.Get("rate_limit").Errorf("a descriptor has at most %d limits", store.MaxLimits)
	}
	if len(items) == 0 || len(items) > store.MaxLimits {
		return nil
	}
	r := &rule{quota: flag(descriptor.Get("quota_mode")), detailedMetric: flag(descriptor.Get("detailed_metric"))}
	if v := descriptor.Get("metadata"); !isNull(v) {
		r.metadata = readStruct(v, 0)
	}
	shadow := flag(descriptor.Get("shadow_mode"))
	var list []store.Limit
	var names []string
	for _, v := range items {
		f := l.fields(v, "unit", "requests_per_unit", "unlimited", "name", "replaces", "window", "burst", "zone")
		names, r.replaces = append(names, literal(f.Get("name"))), append(r.replaces, l.readReplaces(f.Get("replaces"))...)
		if flag(f.Get("unlimited")) {
			if len(items) > 1 || literal(f.Get("unit")) != "" {
				v.Errorf("an unlimited rate_limit has no unit, and no other beside it")
			}
			continue
		}
		limit, ok := l.readLimit(v, f)
		if !ok {
			continue
		}
		limit.Name, limit.Shadow = names[len(names)-1], shadow
		if slices.ContainsFunc(list, func(other store.Limit) bool { return other.ID() == limit.ID() }) {
			v.Errorf("another limit of this descriptor has the same unit and window")
		}
		list = append(list, limit)
	}
	if slices.ContainsFunc(names, func(name string) bool { return slices.Contains(r.replaces, name) }) {
		descriptor.Get("rate_limit").Errorf("a rate_limit cannot replace itself")
	}
	if len(list) > 0 {
		r.limits = newLimits(list...)
	}
	return r
}

func (l *loader) readReplaces(list yamlread.Value) (names []string) {
	for _, v := range list.List() {
		f := l.fields(v, "name")
		if name := literal(f.Get("name")); name != "" {
			names = append(names, name)
		} else if !f.Misspelt {
			v.Errorf("each item of replaces needs a name")
		}
	}
	return names
}

func (l *loader) readLimit(v yamlread.Value, f yamlread.Fields) (limit store.Limit, ok bool) {
	unit := literal(f.Get("unit"))
	if unit == "" {
		if !f.Misspelt {
			v.Errorf("a rate_limit needs a unit, or unlimited: true")
		}
		return limit, false
	}
	rate, err := plans.ParseRate("1/" + unit)
	if !errors.Is(err, store.ErrNotCalendarUnit) && !f.Get("unit").Check(err) {
		return limit, false
	}
	limit = store.Limit{Period: rate.Period, Window: store.Calendar, Aligned: true, Burst: f.Get("burst").Int(1, math.MaxUint32, 0)}
	if count := f.Get("requests_per_unit"); isNull(count) {
		l.warn(v, "there is no requests_per_unit, so every request is over this limit")
	} else if n, err := strconv.ParseUint(strings.TrimPrefix(literal(count), "+"), 0, 32); err == nil {
		limit.Count = int64(n)
	} else {
		count.Errorf("%q: expected a whole number from 0 to %d", count.Raw(), uint32(math.MaxUint32))
	}
	if window := f.Get("window").Choice(append(slices.Clone(store.WindowNames), windowAligned)...); window >= 0 && window < len(store.WindowNames) {
		limit.Window, limit.Aligned = store.Window(window), false
	}
	if zone, stated := f.Get("zone").Text(); stated {
		limit.Zone, err = plans.LoadZone(zone)
		f.Get("zone").Check(err)
	}
	switch err = limit.Validate(); {
	case limit.Aligned && limit.Zone != nil:
		err = errors.New("zone needs window: calendar")
	case limit.Window == store.Calendar && !limit.Aligned && limit.Period >= store.Month && rate.Window != store.Calendar:
		// 30d is as long as a month, but is none.
		err = store.ErrNotCalendarUnit
	case err == nil:
		err = newLimits(limit).oneMore.Limits[0].Validate()
	}
	if err != nil {
		v.Errorf("%v", err)
	}
	return limit, err == nil
}

func readStruct(v yamlread.Value, depth int) *structpb.Struct {
	fields := map[string]*structpb.Value{}
	for _, pair := range v.Pairs() {
		fields[pair.Name.Raw()] = readFreeValue(pair.Value, depth+1)
	}
	return &structpb.Struct{Fields: fields}
}

func readFreeValue(v yamlread.Value, depth int) *structpb.Value {
	switch {
	case depth > maxDepth:
		v.Errorf("metadata nests at most %d deep", maxDepth)
		return structpb.NewNullValue()
	case v.IsMap():
		return structpb.NewStructValue(readStruct(v, depth))
	case v.IsList():
		list := new(structpb.ListValue)
		for _, item := range v.List() {
			list.Values = append(list.Values, readFreeValue(item, depth+1))
		}
		return structpb.NewListValue(list)
	}
	// JSON tells a number or a boolean from text, but would expand and trim text.
	value := new(structpb.Value)
	if strings.Contains(v.Raw(), "${") || strings.HasPrefix(v.JSON(), `"`) || value.UnmarshalJSON([]byte(v.JSON())) != nil {
		return structpb.NewStringValue(v.Raw())
	}
	return value
}
