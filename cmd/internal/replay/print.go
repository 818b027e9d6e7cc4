package replay

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// Print writes the report for people.
func (r *Report) Print(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if r.UnreadableLines > 0 {
		fmt.Fprintf(w, "Lines that could not be read: %d\n", r.UnreadableLines)
		for _, line := range r.Unreadable {
			fmt.Fprintf(w, "  %s:%d: %s\n", line.Log, line.Line, line.Cause)
		}
		fmt.Fprintln(w)
	}
	if r.Requests == 0 {
		return w.Flush()
	}
	fmt.Fprintf(w, "%d requests, from %s to %s UTC\n", r.Requests, formatTime(r.From), formatTime(r.To))
	r.printRefusals(w)
	if r.Other != nil {
		r.Other.printRefusals(w)
		r.printDifference(w)
	}
	r.printPeaks(w)
	return w.Flush()
}

func formatTime(t time.Time) string { return t.Format(time.DateTime) }

func (r *Result) printRefusals(w io.Writer) {
	percent := 100 * float64(r.Refused) / float64(r.Admitted+r.Refused)
	fmt.Fprintf(w, "\n%s admits %d and refuses %d (%.2f%%). It refuses %d of %d callers.\n",
		r.Policy, r.Admitted, r.Refused, percent, r.RefusedCallers, r.Callers)

	if len(r.Causes) > 0 {
		fmt.Fprintln(w, "\nREFUSED BY\tREQUESTS\tCALLERS\tFIRST\tLAST")
	}
	for _, c := range r.Causes {
		fmt.Fprintf(w, "%s\t%d\t%d\t%s\t%s\n", c.Cause, c.Refused, c.Callers, formatTime(c.First), formatTime(c.Last))
	}

	if len(r.MostRefused) > 0 {
		fmt.Fprintln(w, "\nCALLER\tPLAN\tREQUESTS\tREFUSED\tFIRST\tLAST\tBY")
	}
	for _, c := range r.MostRefused {
		causes := strings.Join(slices.Sorted(maps.Keys(c.Causes)), ", ")
		fmt.Fprintf(w, "%s\t%s\t%d\t%d\t%s\t%s\t%s\n",
			c.Caller, cmp.Or(c.Plan, "-"), c.Requests, c.Refused, formatTime(c.First), formatTime(c.Last), causes)
	}

	if r.Waits.Requests > 0 {
		fmt.Fprintf(w, "\n%d requests wait, for %.2f s on average and %.2f s at most.\n", r.Waits.Requests, r.Waits.Mean, r.Waits.Longest)
		fmt.Fprintln(w, "\nCALLER\tWAITED\tMEAN\tLONGEST")
	}
	for _, c := range r.LongestWaits {
		fmt.Fprintf(w, "%s\t%d\t%.2f s\t%.2f s\n", c.Caller, c.Requests, c.Mean, c.Longest)
	}

	if len(r.Unknowns) > 0 {
		fmt.Fprintln(w, "\nWhat the logs cannot tell:")
	}
	for _, sentence := range r.Unknowns {
		fmt.Fprintln(w, "  "+sentence)
	}
}

func (r *Report) printDifference(w io.Writer) {
	d := r.Difference
	fmt.Fprintf(w, "\nFrom %s to %s, requests newly refused: %d; newly admitted: %d.\n",
		r.Policy, r.Other.Policy, d.NewlyRefused, d.NewlyAdmitted)
	if len(d.Callers) > 0 {
		fmt.Fprintln(w, "\nCALLER\tNEWLY REFUSED\tNEWLY ADMITTED")
	}
	for _, c := range d.Callers {
		fmt.Fprintf(w, "%s\t%d\t%d\n", c.Caller, c.NewlyRefused, c.NewlyAdmitted)
	}
}

func (r *Result) printPeaks(w io.Writer) {
	fmt.Fprintln(w, "\nRequests in each caller's busiest period, by percentile of callers:")
	fmt.Fprintln(w, "\nPLAN\tCALLERS\tPERIOD\t50%\t90%\t99%\tMAX")
	for _, p := range r.Peaks {
		fmt.Fprintf(w, "%s\t%d\t%s\t%d\t%d\t%d\t%d\n", cmp.Or(p.Plan, "-"), p.Callers, p.Per, p.P50, p.P90, p.P99, p.Max)
	}
}
