package storetest

import (
	"time"

	"github.com/plangate/plangate/store"
)

var windowTests = map[string]func(*rig){
	"a sliding window has no edge to straddle": func(r *rig) {
		c := charge("a", per(60, time.Minute, store.Sliding))
		r.wait(59 * time.Second)
		r.admits(60, 60, c)
		r.wait(2 * time.Second)
		r.admits(0, 60, c)
		equal(r, "wait", r.decide(c).usage().Wait, 58*time.Second)
		r.wait(58 * time.Second)
		r.admits(60, 61, c)
	},

	"steady traffic under a sliding limit is never refused": func(r *rig) {
		quarter, full := charge("a", per(80, time.Minute, store.Sliding)), charge("b", per(20, time.Minute, store.Sliding))
		for range 200 {
			r.expect(store.Admitted, quarter)
			r.expect(store.Admitted, full)
			r.wait(3 * time.Second)
		}
	},

	"a fixed window starts with the first request": func(r *rig) {
		c := charge("a", per(2, time.Minute, store.Fixed))
		r.wait(17 * time.Second)
		equal(r, "usage", r.decide(c).usage(), store.Usage{Used: 1, Reset: time.Minute})
		r.wait(50 * time.Second)
		r.admits(1, 2, c)
		equal(r, "usage", r.decide(c).usage(), store.Usage{Used: 2, Reset: 10 * time.Second, Wait: 10 * time.Second, Spent: true})
		r.wait(10 * time.Second)
		r.admits(2, 3, c)
	},

	"a bucket holds its burst and refills evenly": func(r *rig) {
		c := charge("a", store.Limit{Count: 3, Period: time.Second, Window: store.Bucket, Burst: 10})
		r.admits(10, 11, c)
		equal(r, "wait", r.decide(c).usage().Wait, 334*time.Millisecond)
		r.wait(time.Second)
		r.admits(3, 4, c)
		r.wait(time.Hour)
		r.admits(10, 11, c)
	},

	"calendar windows end when the zone's clock says": func(r *rig) {
		for _, c := range []struct {
			zone          string
			period        time.Duration
			spent, renews string
		}{
			{"Europe/Berlin", store.Month, "2028-02-29T15:00:00+01:00", "2028-03-01T00:00:00+01:00"},
			{"UTC", store.Month, "2028-02-01T00:00:00Z", "2028-03-01T00:00:00Z"},
			{"Pacific/Auckland", store.Year, "2028-01-01T00:00:00+13:00", "2029-01-01T00:00:00+13:00"},
			{"Asia/Tokyo", store.Week, "2028-01-16T23:00:00+09:00", "2028-01-17T00:00:00+09:00"},
			{"Asia/Kathmandu", time.Hour, "2028-01-10T10:50:00+05:45", "2028-01-10T11:00:00+05:45"},
			{"UTC", time.Minute, "2028-01-10T10:50:59Z", "2028-01-10T10:51:00Z"},
			// Days of 23 and 25 hours, and the hour that comes twice.
			{"America/New_York", store.Day, "2028-03-12T00:00:00-05:00", "2028-03-13T00:00:00-04:00"},
			{"America/New_York", store.Day, "2028-11-05T00:00:00-04:00", "2028-11-06T00:00:00-05:00"},
			{"America/New_York", time.Hour, "2028-11-05T01:30:00-04:00", "2028-11-05T01:00:00-05:00"},
			// A midnight that is skipped, and one that comes twice.
			{"America/Havana", store.Day, "2024-03-09T23:30:00-05:00", "2024-03-10T01:00:00-04:00"},
			{"America/Havana", store.Day, "2024-11-02T12:00:00-04:00", "2024-11-03T00:00:00-04:00"},
			{"America/Havana", store.Day, "2024-11-03T00:30:00-04:00", "2024-11-04T00:00:00-05:00"},
			{"Asia/Amman", store.Day, "2021-10-28T12:00:00+03:00", "2021-10-29T00:00:00+03:00"},
		} {
			quota := charge(c.zone+c.spent, store.Limit{Count: 2, Period: c.period, Window: store.Calendar, Zone: r.zone(c.zone)})
			r.at(c.spent)
			r.admits(2, 2, quota)
			promised := r.now().Add(r.expect(store.Limited, quota).usage().Wait)
			r.wait(promised.Sub(r.now()) - time.Millisecond)
			r.expect(store.Limited, quota)
			r.at(c.renews)
			equal(r, c.zone+": the end of the wait", promised, r.now())
			r.admits(2, 3, quota)
		}
	},

	"usage outlives a change of count": func(r *rig) {
		for _, window := range allWindows {
			r.admits(100, 110, charge(window.String(), per(100, time.Hour, window)))
			r.admits(20, 30, charge(window.String(), per(120, time.Hour, window)))
			equal(r, "used", r.expect(store.Limited, charge(window.String(), per(50, time.Hour, window))).usage().Used, 120)
		}
	},

	"usage outlives a plan that lacks the limit": func(r *rig) {
		daily := charge("a", per(3, store.Day, store.Sliding))
		r.admits(3, 3, daily)
		r.admits(1, 1, charge("a", per(5, time.Second, store.Sliding)))
		r.wait(time.Hour)
		r.admits(0, 1, daily)
	},

	"period, window, zone and shadow each name a counter": func(r *rig) {
		for _, limit := range []store.Limit{
			per(1, store.Day, store.Sliding), per(1, time.Hour, store.Sliding), per(1, store.Day, store.Fixed),
			per(1, store.Day, store.Bucket), per(1, store.Day, store.Calendar),
			{Count: 1, Period: store.Day, Window: store.Calendar, Zone: r.zone("Europe/Berlin")},
			{Count: 1, Period: store.Day, Shadow: true},
		} {
			equal(r, "used", r.peek(charge("a", limit)).usage().Used, 0)
			r.expect(store.Admitted, charge("a", limit))
		}
	},

	"the largest counts are exact": func(r *rig) {
		for _, limit := range []store.Limit{
			per(store.MaxCount, store.MaxPeriod, store.Sliding), per(store.MaxCount, store.MaxPeriod, store.Fixed),
			per(store.MaxCount, store.Year, store.Calendar), per(store.MaxCount, 4*time.Second, store.Bucket),
		} {
			c := charge("a", limit)
			r.expect(store.Admitted, costing(store.MaxCount-1, c))
			r.admits(1, 2, c)
		}
	},

	"a clock that steps back refills nobody": func(r *rig) {
		for _, window := range allWindows {
			c := charge(window.String(), per(3, time.Minute, window))
			r.admits(2, 2, c)
			r.wait(-time.Hour)
			r.admits(1, 3, c)
			r.wait(time.Hour)
			r.admits(0, 3, c)
			r.wait(time.Minute)
			r.admits(3, 4, c)
		}
	},
}
