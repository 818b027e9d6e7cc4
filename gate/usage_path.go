package gate

import (
	"context"
	"encoding/json"
	"net/http"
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

// answerUsage answers a request for usage_path in the API's place.
func (g *Gate) answerUsage(ctx context.Context, a *assessment) *Decision {
	c := g.pricer(ctx, a).callerCounters(records.UsagePath, usagePathTerms)
	charge := store.Charge{Record: c.Record, Terms: c.Terms, Cost: 1, Need: 1}
	metered := *a
	metered.bill = bill.Bill{Charges: []store.Charge{charge}, Items: []bill.Item{{Name: "usage_path"}}}
	spent, refused := g.spend(ctx, &metered, a.request.Peek)
	if refused != nil {
		return answerRefusal(a, refused)
	}
	if spent.Verdict != store.Admitted {
		return answerOutcome(&metered, &spent)
	}

	report, err := g.readUsage(ctx, a)
	if err != nil {
		return answerRefusal(a, storeFailed(err))
	}
	report.ForCaller()
	body, _ := json.Marshal(report) // Strings and numbers always marshal.
	return answer.Usage(a.caller.Caller, string(body)+"\n")
}
