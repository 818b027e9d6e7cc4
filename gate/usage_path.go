package gate

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/gate/answer"
	"github.com/plangate/plangate/gate/internal/bill"
	"github.com/plangate/plangate/gate/internal/records"
	"github.com/plangate/plangate/store"
)

func asksForUsage(policy *snapshot, r *Request) bool {
	if policy.UsagePath == "" {
		return false
	}
	return (r.Method == http.MethodGet || r.Method == http.MethodHead) && r.Path() == policy.UsagePath
}

// usagePathTerms keep one caller from loading the store through usage_path, which no plan limits.
var usagePathTerms = &store.Terms{Limits: []store.Limit{{Name: "usage_path/second", Count: 100, Period: time.Second}}}

// recordsPerPoll is how many records a report may read for each unit that it costs.
const recordsPerPoll = 50

// pollCost makes a report cost by the records that it may read. A rule that counts
// each model apart has a unit to itself, as it has to be listed first.
func pollCost(a *assessment) int64 {
	var read int64
	for _, rule := range a.policy.Rules {
		if countsByModel(rule) {
			read += recordsPerPoll
		} else {
			read++
		}
	}
	payers := int64(1 + len(a.caller.parents))
	return min(1+read*payers/recordsPerPoll, usagePathTerms.Limits[0].Count)
}

// answerUsage answers a request for usage_path in the API's place.
func (g *Gate) answerUsage(ctx context.Context, a *assessment) *Decision {
	_, query, _ := strings.Cut(a.request.Target, "?")
	parameters, _ := url.ParseQuery(query) // A pair that cannot be read is left out.
	if parameters.Has("show") {
		return g.answerHistory(ctx, a, parameters)
	}
	turnedAway := g.admitPoll(ctx, a, g.pollCharge(ctx, a, records.UsagePath, usagePathTerms, pollCost(a)))
	if turnedAway != nil {
		return turnedAway
	}
	report, err := g.readUsage(ctx, a)
	if err != nil {
		return answerRefusal(a, storeFailed(err))
	}
	report.ForCaller()
	return answerReport(a, report)
}

func answerReport[Report Usage | callerHistory](a *assessment, report Report) *Decision {
	body, _ := json.Marshal(report) // Strings and numbers always marshal.
	return answer.Usage(a.caller.Caller, string(body)+"\n")
}

// pollCharge is a cost to one of the caller's records for usage_path.
func (g *Gate) pollCharge(ctx context.Context, a *assessment, record string, terms *store.Terms, cost int64) store.Charge {
	c := g.pricer(ctx, a).callerCounters(record, terms)
	return store.Charge{Record: c.Record, Terms: c.Terms, Cost: cost, Need: cost}
}

// admitPoll makes some charges, and returns nil. If they are refused, it returns the answer.
func (g *Gate) admitPoll(ctx context.Context, a *assessment, charges ...store.Charge) *Decision {
	metered := *a
	metered.bill = bill.Bill{Charges: charges, Items: slices.Repeat([]bill.Item{{Name: "usage_path"}}, len(charges))}
	spent, refused := g.spend(ctx, &metered, a.request.Peek)
	if refused != nil {
		return answerRefusal(a, refused)
	}
	if spent.storeErr != nil {
		// Whatever on_store_error says, nothing would bound the load on the books.
		return answerRefusal(a, storeFailed(spent.storeErr))
	}
	if spent.Verdict != store.Admitted {
		return answerOutcome(&metered, &spent)
	}
	return nil
}
