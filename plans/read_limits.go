package plans

import (
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/internal/timetext"
	"github.com/plangate/plangate/internal/yamlread"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// limitReader reads the limits of one plan or rule.
type limitReader struct {
	// owner is the name of the plan or rule.
	owner string
	// shadow and money hold for all of the owner's limits.
	shadow, money bool
	// shared says that the owner's counters are not each one account's.
	shared bool
	// readRefusal is nil where a limit cannot have a refusal.
	readRefusal func(yamlread.Value) *parsed.RefusalFormat
}

// writtenLimit is a limit together with how it was written.
type writtenLimit struct {
	rate
	at      yamlread.Value
	refusal *parsed.RefusalFormat
	// These say that the field is written, so that an override does not inherit it.
	statesWindow, statesHidden, statesBeyond bool
}

// read reads and validates a list of limits.
func (r limitReader) read(v yamlread.Value) ([]store.Limit, parsed.LimitRefusals) {
	return r.finish(r.readList(v))
}

// readList leaves out the limits that it cannot read.
func (r limitReader) readList(v yamlread.Value) []writtenLimit {
	items := v.List()
	if len(items) > store.MaxLimits {
		v.Errorf("a plan or rule has at most %d limits", store.MaxLimits)
		return nil
	}
	if len(items) == 2 && isDigits(items[0].Raw()) && isDigits(items[1].Raw()) {
		v.Errorf("a [seconds, count] pair stands inside a list: write [[%s, %s]]", items[0].Raw(), items[1].Raw())
		return nil
	}
	return r.readLimits(items)
}

func (r limitReader) readLimits(items []yamlread.Value) []writtenLimit {
	var limits []writtenLimit
	for _, item := range items {
		limit, ok := r.readLimit(item)
		if ok {
			limits = append(limits, limit)
		}
	}
	return limits
}

func isDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789_") == "" }

// beyondNames has the name of each store.Beyond at its number.
var beyondNames = []string{"refuse", "credit", "overage"}

func (r limitReader) readLimit(v yamlread.Value) (writtenLimit, bool) {
	if !v.IsMap() {
		rate, ok := r.readRate(v)
		rate.Shadow = r.shadow
		return writtenLimit{rate: rate, at: v}, ok
	}
	f := v.Fields("rate", "window", "burst", "zone", "name", "shadow", "hidden", "refusal", "beyond", "cap")
	require(v, f, "a limit", "rate")
	rate, ok := r.readRate(f.Get("rate"))
	limit := writtenLimit{
		rate:         rate,
		at:           v,
		statesWindow: f.Get("window").Present(),
		statesHidden: f.Get("hidden").Present(),
		statesBeyond: f.Get("beyond").Present(),
	}
	limit.Name, _ = readName(f.Get("name"))
	limit.Shadow = f.Get("shadow").Bool() || r.shadow
	limit.Hidden = f.Get("hidden").Bool()
	limit.Burst = readCount(f.Get("burst"), r.money, 1, 0)
	limit.Zone, _ = read(f.Get("zone"), timetext.LoadZone)
	limit.Beyond = store.Beyond(max(f.Get("beyond").Choice(beyondNames...), 0))
	limit.Cap = readCount(f.Get("cap"), r.money, 1, 0)
	if r.shadow {
		// A shadow rule bills nothing.
		limit.Beyond = store.BeyondRefuse
		limit.Cap = 0
	}
	if r.readRefusal != nil {
		limit.refusal = r.readRefusal(f.Get("refusal"))
	} else {
		f.Get("refusal").Errorf("only a limit of a plan or rule can have a refusal")
	}
	if !limit.statesWindow {
		return limit, ok
	}
	window := f.Get("window").Choice(store.WindowNames...)
	if window < 0 || !ok {
		return limit, false
	}
	limit.Window = store.Window(window)
	if limit.Window == store.Calendar && !rate.fitsCalendar {
		f.Get("rate").Check(store.ErrNotCalendarUnit)
		return limit, false
	}
	return limit, true
}

// readRate reads COUNT/PERIOD or [seconds, count].
func (r limitReader) readRate(v yamlread.Value) (rate, bool) {
	if !v.IsList() {
		return read(v, func(text string) (rate, error) { return parseRate(text, r.money) })
	}
	pair := v.List()
	if len(pair) != 2 {
		v.Errorf("a limit written as a list is [seconds, count]")
		return rate{}, false
	}
	seconds := pair[0].Int(1, int64(store.MaxPeriod/time.Second), 0)
	limit := store.Limit{Period: time.Duration(seconds) * time.Second, Count: readCount(pair[1], r.money, 0, -1), Money: r.money}
	return rate{Limit: limit, fitsCalendar: limit.Period < store.Month}, seconds > 0 && limit.Count >= 0
}

// finish validates limits, and names those that have no name.
func (r limitReader) finish(written []writtenLimit) ([]store.Limit, parsed.LimitRefusals) {
	var limits []store.Limit
	var refusals parsed.LimitRefusals
	for _, w := range written {
		if goesBeyond(w.Limit) && !w.statesWindow {
			w.Window = w.billingWindow()
		}
		if w.Name == "" {
			w.Name = r.defaultName(&w.Limit, limits)
		}
		if !r.check(&w, limits) {
			continue
		}
		limits = append(limits, w.Limit)
		if w.refusal != nil {
			if refusals == nil {
				refusals = parsed.LimitRefusals{}
			}
			refusals[w.Name] = w.refusal
		}
	}
	return limits, refusals
}

// check reports whether a limit is valid, on its own and beside the earlier ones.
func (r limitReader) check(w *writtenLimit, earlier []store.Limit) bool {
	err := w.Validate()
	switch {
	case err != nil:
		w.at.Errorf("%s: %v", parsed.FormatRate(&w.Limit), err)
	case slices.ContainsFunc(earlier, func(other store.Limit) bool { return other.ID() == w.ID() }):
		w.at.Errorf("%s has two %s limits per %s, which would share one counter; keep one",
			r.owner, w.Window, parsed.PeriodName(&w.Limit))
	case hasLimitNamed(earlier, w.Name):
		w.at.Errorf("%s has two limits named %q; give each its own name", r.owner, w.Name)
	case goesBeyond(w.Limit) && r.shared:
		w.at.Errorf("beyond bills an account, so %s must have caller or key in its by", r.owner)
	case goesBeyond(w.Limit) && slices.ContainsFunc(earlier, goesBeyond):
		w.at.Errorf("%s has beyond on two limits, so one request could be billed twice; keep it on one", r.owner)
	default:
		return true
	}
	return false
}

func goesBeyond(limit store.Limit) bool { return limit.Beyond != store.BeyondRefuse }

// billingWindow is the default window of a limit with beyond, whose excess must belong to one period.
func (r rate) billingWindow() store.Window {
	if _, isUnit := timetext.UnitOfLength(r.Period); isUnit && r.fitsCalendar {
		return store.Calendar
	}
	return store.Fixed
}

func hasLimitNamed(limits []store.Limit, name string) bool {
	return slices.ContainsFunc(limits, func(limit store.Limit) bool { return limit.Name == name })
}

// defaultName is like "pro/day", and longer only where it must be to differ.
func (r limitReader) defaultName(limit *store.Limit, earlier []store.Limit) string {
	name := r.owner + "/" + parsed.PeriodName(limit)
	if limit.Shadow {
		name += "/shadow"
	}
	if hasLimitNamed(earlier, name) {
		name += "/" + limit.Window.String()
	}
	return name
}
