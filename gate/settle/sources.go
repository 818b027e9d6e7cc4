package settle

import (
	"slices"

	"github.com/plangate/plangate/plans/parsed"
)

// ReadsResponseBody reports whether a charge's amount is in the response's body.
func ReadsResponseBody(report *parsed.Report) bool {
	return report != nil && (report.LLM != "" || len(namesOf(parsed.ResponseJSON, report.Sources)) > 0)
}

// HasDefaultReserve reports whether a followed charge reserves only a bound on its cost, which no failure may leave charged.
func HasDefaultReserve(report *parsed.Report) bool {
	return ReadsResponseBody(report) && !report.ReserveWritten
}

func (t *Ticket) chargesLLM() bool {
	return slices.ContainsFunc(t.Held, func(h heldCharge) bool { return h.chargesLLM() })
}

func (h *heldCharge) chargesLLM() bool { return h.Report != nil && h.Report.LLM != "" }

// sources returns the names of the headers, or the JSON paths, that a charge reads.
func (h *heldCharge) sources(kind parsed.Family) []string {
	if h.Report == nil {
		return nil
	}
	facts := slices.Clip(h.Report.Sources)
	for _, part := range h.Parts {
		if part.Report != nil {
			facts = append(facts, part.Report.Sources...)
		}
	}
	return namesOf(kind, facts)
}

func namesOf(kind parsed.Family, facts []parsed.Fact) []string {
	var names []string
	for _, fact := range facts {
		name, isOfKind := kind.Name(fact)
		if isOfKind {
			names = append(names, name)
		}
	}
	return names
}
