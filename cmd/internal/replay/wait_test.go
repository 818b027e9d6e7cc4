package replay

import (
	"slices"
	"testing"
)

func TestWaitersAreServedOnTheLogsClock(t *testing.T) {
	const refusing = "anonymous: p\nplans: {p: {concurrent: 1}}"
	const waiting = "anonymous: p\nplans: {p: {concurrent: 1, wait: 5s}}"
	burst := slices.Repeat([]string{line(0, `"duration":2000`)}, 4)
	report := run(t, Options{Draft: draft(t, refusing), Other: new(draft(t, waiting))}, burst...)

	// The second and third start after 2 and 4 s, and the fourth runs out after 5.
	got := report.Other
	if got.Admitted != 3 || got.Refused != 1 || got.Waits.Requests != 3 || got.Waits.Longest != 5 {
		t.Errorf("admitted %d, refused %d, waits %+v", got.Admitted, got.Refused, got.Waits)
	}
	if report.Difference.Change != (Change{NewlyAdmitted: 2}) {
		t.Errorf("the difference is %+v", report.Difference.Change)
	}
}
