package counters

import (
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"
)

func newTable() *Table {
	return New([]string{"plan"}, Metric{"calls_total", "Calls."}, Metric{"refusals_total", "Refusals."})
}

func TestRowsThatCountedAreShownWithValidLabels(t *testing.T) {
	table := newTable()
	table.Keep(Labels{"unused"})
	table.Find(Labels{"a\xff"})[0].Add(1)
	table.Find(Labels{"a\xfe"})[0].Add(2)
	const want = "# HELP calls_total Calls.\n# TYPE calls_total counter\ncalls_total{plan=\"a\uFFFD\"} 3\n" +
		"# HELP refusals_total Refusals.\n# TYPE refusals_total counter\nrefusals_total{plan=\"a\uFFFD\"} 0\n"
	err := testutil.CollectAndCompare(table, strings.NewReader(want))
	if err != nil {
		t.Error(err)
	}
}

func TestRequestsAddABoundedNumberOfRows(t *testing.T) {
	table := newTable()
	for i := range MaxRows {
		if table.Find(Labels{strconv.Itoa(i)}) == nil {
			t.Fatalf("the table is full at %d rows", i)
		}
	}
	if table.Find(Labels{"new"}) != nil {
		t.Error("a full table took a new row")
	}
	if table.Find(Labels{"7"}) == nil || table.Keep(Labels{"configured"}) == nil {
		t.Error("a full table refused a known row, or one of the configuration")
	}
}

func TestFindingAKnownRowAllocatesNothing(t *testing.T) {
	table := newTable()
	labels := Labels{strconv.Itoa(1000)}
	allocations := testing.AllocsPerRun(100, func() { table.Find(labels) })
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}
