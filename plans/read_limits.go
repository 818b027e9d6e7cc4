package plans

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/internal/yamlread"
	"github.com/plangate/plangate/store"
)

// maxBanAfter bounds how many refusals of one caller must reach the store before a ban.
const maxBanAfter = 10_000

// writtenLimit is a limit with what an override needs to know of how it was written.
type writtenLimit struct {
	store.Limit
	at yamlread.Value
	// statesWindow is false where the window is only the default.
	statesWindow bool
}

// readTerms reads the fields that plans and rules share.
func (l *loader) readTerms(owner string, f yamlread.Fields, shadow bool) *store.Terms {
	terms := &store.Terms{
		Limits:           finishLimits(owner, readLimits(f.Get("limits"), shadow)),
		Concurrent:       int(f.Get("concurrent").Int(1, store.MaxHolds, 0)),
		ShadowConcurrent: shadow,
		Lease:            readDuration(f.Get("lease"), l.lease),
	}
	if v := f.Get("ban"); v.Present() {
		terms.Ban = readBan(v)
	}
	if v := f.Get("backoff"); v.Present() {
		backoff := v.Fields("max")
		require(v, backoff, "backoff", "max")
		terms.MaxBackoff = readDuration(backoff.Get("max"), 0)
	}
	if shadow {
		terms.Ban, terms.MaxBackoff = store.Ban{}, 0
	}
	return terms
}

func readBan(v yamlread.Value) store.Ban {
	f := v.Fields("after", "within", "for")
	require(v, f, "a ban", "after", "within", "for")
	ban := store.Ban{After: f.Get("after").Int(1, maxBanAfter, 1), Within: readDuration(f.Get("within"), 0)}
	for _, length := range f.Get("for").Some() {
		ban.For = append(ban.For, readDuration(length, 0))
	}
	if len(ban.For) > store.MaxBanLengths {
		f.Get("for").Errorf("a ban has at most %d lengths", store.MaxBanLengths)
	}
	return ban
}

func readLimits(v yamlread.Value, shadow bool) []writtenLimit {
	items := v.List()
	if len(items) > store.MaxLimits {
		v.Errorf("a plan or rule has at most %d limits", store.MaxLimits)
		return nil
	}
	if isPair(v) {
		v.Errorf("a [seconds, count] pair stands inside a list: write [[%s, %s]]", items[0].Raw(), items[1].Raw())
		return nil
	}
	var limits []writtenLimit
	for _, item := range items {
		if limit, ok := readLimit(item); ok {
			limit.Shadow = limit.Shadow || shadow
			limits = append(limits, limit)
		}
	}
	return limits
}

func isPair(v yamlread.Value) bool {
	items := v.List()
	return len(items) == 2 && !slices.ContainsFunc(items, func(item yamlread.Value) bool {
		return item.Raw() == "" || strings.Trim(item.Raw(), "0123456789_") != ""
	})
}

func readLimit(v yamlread.Value) (writtenLimit, bool) {
	limit := writtenLimit{at: v}
	if !v.IsMap() {
		_, ok := limit.readRate(v)
		return limit, ok
	}
	f := v.Fields("rate", "window", "burst", "zone", "name", "shadow")
	require(v, f, "a limit", "rate")
	calendarUnit, ok := limit.readRate(f.Get("rate"))
	limit.Name, _ = readName(f.Get("name"))
	limit.Shadow = f.Get("shadow").Bool()
	limit.Burst = f.Get("burst").Int(1, store.MaxCount, 0)
	limit.Zone = readZone(f.Get("zone"))
	window := f.Get("window").Choice(store.WindowNames...)
	if window >= 0 {
		limit.Window, limit.statesWindow = store.Window(window), true
	}
	if window == int(store.Calendar) && ok && !calendarUnit {
		return limit, f.Get("rate").Check(store.ErrNotCalendarUnit)
	}
	return limit, ok && limit.statesWindow == f.Get("window").Present()
}

func (l *writtenLimit) readRate(v yamlread.Value) (calendarUnit, ok bool) {
	if v.IsList() {
		pair := v.List()
		if len(pair) != 2 {
			v.Errorf("a limit written as a list is [seconds, count]")
			return false, false
		}
		l.Period = time.Duration(pair[0].Int(1, int64(store.MaxPeriod/time.Second), 0)) * time.Second
		l.Count = pair[1].Int(0, store.MaxCount, -1)
		return l.Period < store.Month, l.Period > 0 && l.Count >= 0
	}
	text, ok := v.Text()
	if !ok {
		return false, false
	}
	var err error
	l.Limit, calendarUnit, err = parseRate(text)
	return calendarUnit, v.Check(err)
}

func readZone(v yamlread.Value) *time.Location {
	name, ok := v.Text()
	if !ok {
		return nil
	}
	zone, err := LoadZone(name)
	v.Check(err)
	return zone
}

// finishLimits validates limits and names those that have no name.
func finishLimits(owner string, written []writtenLimit) []store.Limit {
	var limits []store.Limit
	for _, w := range written {
		limit := w.Limit
		named := func(other store.Limit) bool { return other.Name == limit.Name }
		if limit.Name == "" {
			limit.Name = defaultName(owner, &limit, limits)
		}
		switch err := limit.Validate(); {
		case err != nil:
			w.at.Errorf("%s: %v", FormatRate(&limit), err)
		case slices.ContainsFunc(limits, func(other store.Limit) bool { return other.ID() == limit.ID() }):
			w.at.Errorf("%s has two %s limits per %s, which would share one counter; keep one", owner, limit.Window, periodName(&limit))
		case slices.ContainsFunc(limits, named):
			w.at.Errorf("%s has two limits named %q; give each its own name", owner, limit.Name)
		default:
			limits = append(limits, limit)
		}
	}
	return limits
}

// defaultName is like "pro/day", and longer only where it must be to differ.
func defaultName(owner string, limit *store.Limit, earlier []store.Limit) string {
	name := owner + "/" + periodName(limit)
	if limit.Shadow {
		name += "/shadow"
	}
	if slices.ContainsFunc(earlier, func(other store.Limit) bool { return other.Name == name }) {
		name += "/" + limit.Window.String()
	}
	return name
}

// override returns terms in which each limit replaces those of its period. One
// that states no window keeps the window, zone and name of the first that it
// replaces, and so its counter.
func override(owner string, base *store.Terms, v yamlread.Value, shadow bool) *store.Terms {
	overrides := readLimits(v, shadow)
	var limits []writtenLimit
	for _, kept := range base.Limits {
		i := slices.IndexFunc(overrides, func(o writtenLimit) bool { return o.Period == kept.Period && o.Shadow == kept.Shadow })
		if i < 0 {
			limits = append(limits, writtenLimit{Limit: kept, at: v})
		} else if o := &overrides[i]; !o.statesWindow && (o.Count > 0 || kept.Window != store.Bucket) {
			o.inherit(kept)
		}
	}
	limits = append(limits, overrides...)
	if len(limits) > store.MaxLimits {
		v.Errorf("with these, %s would have more than %d limits", owner, store.MaxLimits)
	}
	terms := *base
	terms.Limits = finishLimits(owner, limits)
	return &terms
}

func (l *writtenLimit) inherit(from store.Limit) {
	l.Window, l.statesWindow = from.Window, true
	l.Name, l.Zone, l.Burst = cmp.Or(l.Name, from.Name), cmp.Or(l.Zone, from.Zone), cmp.Or(l.Burst, from.Burst)
}
