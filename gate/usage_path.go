package gate

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"github.com/plangate/plangate/gate/internal/records"
	"github.com/plangate/plangate/store"
)

func asksForUsage(policy *snapshot, r *Request) bool {
	if policy.UsagePath == "" {
		return false
	}
	return (r.Method == http.MethodGet || r.Method == http.MethodHead) && r.path() == policy.UsagePath
}

// usagePathTerms keep one caller from loading the store through usage_path, which no plan limits.
var usagePathTerms = &store.Terms{Limits: []store.Limit{{Name: "usage_path/second", Count: 100, Period: time.Second}}}

// answerUsage answers a request for usage_path in the API's place.
func (g *Gate) answerUsage(ctx context.Context, a *assessment) *Decision {
	c := g.pricer(ctx, a).callerCounters(records.UsagePath, usagePathTerms)
	charge := store.Charge{Record: c.Record, Terms: c.Terms, Cost: 1, Need: 1}
	metered := *a
	metered.bill = bill{charges: []store.Charge{charge}, items: []item{{name: "usage_path"}}}
	spent, refused := g.spend(ctx, &metered)
	if refused != nil {
		return answerRefusal(a, refused)
	}
	if spent.Verdict != store.Admitted {
		return answer(&metered, &spent)
	}

	usage, err := g.readUsage(ctx, a)
	if err != nil {
		return answerRefusal(a, storeFailed(err))
	}
	// Shadow and hidden limits are the operator's business.
	usage.Limits = slices.DeleteFunc(usage.Limits, func(limit LimitStatus) bool { return limit.Shadow || limit.Hidden })
	usage.Slots = slices.DeleteFunc(usage.Slots, func(slots SlotStatus) bool { return slots.Shadow })
	body, _ := json.Marshal(usage) // Strings and numbers always marshal.
	d := &Decision{Reason: Answered, Status: http.StatusOK, Detail: answersUsage, Caller: a.caller.Caller}
	d.Headers = []Header{{"cache-control", "no-store"}}
	d.setBody("application/json", string(body)+"\n")
	return d
}

const answersUsage = "plangate answers with the caller's usage."
