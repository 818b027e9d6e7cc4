package plans

import (
	"testing"
	"time"

	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

var rates = map[string]store.Limit{
	"5/s":           {Count: 5, Period: time.Second},
	"20/15min":      {Count: 20, Period: 15 * time.Minute},
	"1000 per day":  {Count: 1000, Period: store.Day},
	"3 / 2 Weeks":   {Count: 3, Period: 2 * store.Week},
	"2_000_000/30d": {Count: 2_000_000, Period: store.Month},
	"10/month":      {Count: 10, Period: store.Month, Window: store.Calendar},
	"0/YEAR":        {Period: store.Year, Window: store.Calendar},
}

func TestParseRate(t *testing.T) {
	for text, want := range rates {
		got, err := ParseRate(text)
		if err != nil || got != want {
			t.Errorf("%s: %+v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "5", "/s", "5/", "1.5/s", "1e3/s", "5/0s", "5/500ms", "5/6year", "5/1h30min", "1000000000001/s", "5/99999999999999999999s"} {
		got, err := ParseRate(text)
		if err == nil {
			t.Errorf("%q was read as %+v", text, got)
		}
	}
}

func FuzzParseRate(f *testing.F) {
	for text := range rates {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		limit, err := ParseRate(text)
		if err != nil {
			return
		}
		again, err := ParseRate(parsed.FormatRate(&limit))
		if err != nil || again != limit {
			t.Errorf("%q is %+v, but its own form gives %+v, %v", text, limit, again, err)
		}
	})
}
