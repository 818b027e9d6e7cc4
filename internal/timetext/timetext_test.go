package timetext

import (
	"testing"
	"time"
)

func TestDurationsAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]string{
		"90s": "90s", "120 secs": "2min", "15m": "15min", "2\u00a0Hours": "2h", "week": "7d", "1mo": "30d", "5y": "1825d",
	} {
		length, err := ParseDuration(text)
		if got := FormatDuration(length); err != nil || got != want {
			t.Errorf("%q is %s, %v; want %s", text, got, err, want)
		}
	}
	for _, text := range []string{"", "30", "0s", "-1s", "1.5h", "1h30min", "500ms", "1M", "6y"} {
		length, err := ParseDuration(text)
		if err == nil {
			t.Errorf("%q was read as %v", text, length)
		}
	}
}

func TestTimesAsPeopleAndDatabasesWriteThem(t *testing.T) {
	want := time.Date(2028, time.January, 5, 0, 0, 0, 0, time.UTC)
	for _, text := range []string{
		"2028-01-05", " 2028/1/5 ", "2028-01-05t00:00:00z", "2028-01-05 00:00", "2028-01-05 02:00:00+02", "1830643200",
	} {
		got, err := ParseTime(text)
		if err != nil || !got.Equal(want) {
			t.Errorf("%q is %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "01/05/2028", "20280105", "1830643200000", "2027-02-29"} {
		got, err := ParseTime(text)
		if err == nil {
			t.Errorf("%q was read as %v", text, got)
		}
	}
}
