package gate

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
)

// findKey takes on a key's grant, or notes why it has none. It reports whether to go on.
func (e *evaluation) findKey(key string) bool {
	grant, err := e.keys.Find(e.ctx, key, (*lookupBudget)(e))
	switch {
	case err == nil && grant == nil:
		e.keyProblem = "The API key was not recognised."
	case err == nil:
		e.accept(grant)
	case errors.Is(err, keys.ErrRevoked):
		e.keyProblem, e.keyEnded = "The API key has been revoked.", true
	case errors.Is(err, keys.ErrExpired):
		e.keyProblem, e.keyEnded = "The API key has expired.", true
	default:
		e.refuseUnverified(err)
		return false
	}
	return true
}

func (e *evaluation) accept(grant *keys.Grant) {
	e.plan, e.decision.Account, e.decision.KeyID = grant.Plan, grant.Account, grant.ID
}

// refuseUnverified holds under every on_store_error: the key may be anyone's or no one's.
func (e *evaluation) refuseUnverified(err error) {
	d := &e.decision
	if over := new(overBudget); errors.As(err, over) {
		d.Limit, d.RetryAfter = over.limit, over.wait
		d.Headers = append(d.Headers, Header{"retry-after", itoa(seconds(over.wait))})
		e.refuse(Limited, http.StatusTooManyRequests, "Too many API keys from this address were not recognised.")
		return
	}
	d.Err = err
	e.refuse(Unavailable, http.StatusServiceUnavailable, "The API key cannot be checked at the moment.")
}

// jwksFailure starts Envoy's reasons that are no fault of the token.
const jwksFailure = "Jwks remote fetch"

// signIn takes on the account of a token that Envoy verified. It reports whether to go on.
func (e *evaluation) signIn(jwt *plans.JWT) bool {
	r := e.request
	for _, fact := range []plans.Fact{jwt.Account, jwt.Plan} {
		if !r.supplies(fact) {
			e.lacks("keys.jwt", fact)
			return false
		}
	}
	account, _ := attribute(r.Attributes, jwt.Account)
	plan, _ := attribute(r.Attributes, jwt.Plan)
	failure, _ := attribute(r.Attributes, plans.FactJWTFailure)
	switch {
	case account != "" && plan != "":
		grant, err := e.keys.SignIn(e.ctx, account, plan)
		if err != nil {
			e.refuseUnverified(fmt.Errorf("a verified token: %w", err))
			return false
		}
		e.accept(grant)
	case strings.HasPrefix(failure, jwksFailure):
		e.refuseUnverified(errors.New("the proxy cannot fetch the signing keys of keys.jwt"))
		return false
	case failure != "":
		e.keyProblem = "The token was not accepted: " + failure + "."
	default:
		e.keyProblem, e.keyEnded = fmt.Sprintf("The token must be verified, and have %s and %s as text.", jwt.Account, jwt.Plan), true
	}
	return true
}

// isToken tells a JWT, whose JSON header encodes as "ey", from an API key.
func isToken(credential string) bool {
	return strings.HasPrefix(credential, "ey") && strings.Count(credential, ".") == 2
}

func hasToken(r *Request) bool {
	value, _ := r.Header(authorization)
	for item := range strings.SplitSeq(value, ",") {
		if isToken(credential(strings.TrimSpace(item))) {
			return true
		}
	}
	return false
}

// overBudget says that an address has had too many unknown keys looked up.
type overBudget struct {
	limit string
	wait  time.Duration
}

func (overBudget) Error() string { return "too many unknown keys" }

// lookupBudget is the keys.Budget of a request's address.
type lookupBudget evaluation

// budgetRule names the budget's record. No rule's name can start so.
const budgetRule = "@unknown-keys"

func (b *lookupBudget) Reserve(ctx context.Context) (func(unknown bool), error) {
	e := (*evaluation)(b)
	counters, terms := e.gate.store, e.policy.Lookup.Budget
	if e.explaining || e.policy.NeverLimit.HasAddress(e.decision.Address) {
		return func(bool) {}, nil
	}
	// Callers whose address is unknown share one budget.
	record, _ := e.addressKey(budgetRule)
	txn := store.Txn{Ticket: rand.Uint64(), Charges: []store.Charge{{Record: record, Terms: terms, Cost: 1, Need: 1, Hold: true}}}
	for {
		outcome, err := counters.Decide(ctx, txn)
		if err != nil && e.policy.OnStoreError != plans.Deny && counters != e.gate.local {
			counters = e.gate.local
			continue
		}
		if err != nil {
			return nil, err
		}
		if outcome.Verdict == store.Admitted {
			return func(unknown bool) {
				final := txn.Charges[0]
				if !unknown {
					final.Cost = 0
				}
				// If this fails, the address has one guess fewer.
				_, _ = counters.Settle(context.WithoutCancel(ctx), store.Txn{Ticket: txn.Ticket, Charges: []store.Charge{final}})
			}, nil
		}
		for i, usage := range outcome.Standings[0].Limits {
			if usage.Spent || usage.Wait == store.Never {
				return nil, overBudget{terms.Limits[i].Name, min(usage.Wait, terms.Limits[i].Period)}
			}
		}
		// The lookups in flight may all be of good keys, which spend nothing.
		select {
		case <-ctx.Done():
			return nil, errors.New("key lookup: the source is too slow for the new keys of one address")
		case <-time.After(20 * time.Millisecond):
		}
	}
}
