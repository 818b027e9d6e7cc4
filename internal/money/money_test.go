package money

import "testing"

func TestParseAndFormat(t *testing.T) {
	for _, c := range []struct {
		typed      string
		millionths int64
		shown      string
	}{
		{"50", 50_000_000, "50.00"},
		{"2.5", 2_500_000, "2.50"},
		{" 1_000.25 ", 1_000_250_000, "1000.25"},
		{"0.00175", 1750, "0.00175"},
		{"0.000001", 1, "0.000001"},
		{"-0.07", -70_000, "-0.07"},
		{"0", 0, "0.00"},
		{"999999999999.999999", 999_999_999_999_999_999, "999999999999.999999"},
	} {
		got, err := Parse(c.typed)
		if err != nil || got != c.millionths || Format(got) != c.shown {
			t.Errorf("%q is %d (%v), shown as %s", c.typed, got, err, Format(got))
		}
	}
	for _, text := range []string{"", ".", "1.", "2,50", "$5", "1e3", "0.0000001", "1.2.3", "1000000000000"} {
		got, err := Parse(text)
		if err == nil {
			t.Errorf("%q was read as %d", text, got)
		}
	}
}
