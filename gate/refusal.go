package gate

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/plans/parsed"
)

// refusal is how a stage ends a request. Every stage returns one, or nil to go on.
type refusal struct {
	reason Reason
	status int
	// detail is a sentence or two for the caller.
	detail string
	// rule and limit name what refused, if anything did.
	rule, limit string
	// retryAfter is 0 where waiting does not help.
	retryAfter time.Duration
	// challenge is the value of www-authenticate.
	challenge string
	// err is a failure for the log. The caller is not shown it.
	err error
}

func badRequest(detail string) *refusal {
	return &refusal{reason: BadRequest, status: http.StatusBadRequest, detail: detail}
}

func unavailable(detail string, cause error) *refusal {
	return &refusal{reason: Unavailable, status: http.StatusServiceUnavailable, detail: detail, err: cause}
}

func storeFailed(cause error) *refusal {
	return unavailable("The rate limiter cannot reach its store.", cause)
}

func misconfigured(detail string) *refusal { return unavailable(detail, errors.New(detail)) }

// factAddress is what a message calls the client's address.
const factAddress parsed.Fact = "remote_address"

// notSupplied refuses a request that cannot be counted rightly with what Envoy sent.
func notSupplied(fact parsed.Fact, neededBy string) *refusal {
	const format = "The proxy's config does not supply %q, which %s needs. Generate it again with plangate envoy."
	return misconfigured(fmt.Sprintf(format, fact, neededBy))
}

// shadowSkipped is what the log gets in place of a shadow rule's refusal, as such
// a rule refuses nothing. It is nil where the fault is the client's.
func shadowSkipped(rule *parsed.Rule, refused *refusal) error {
	if refused.err == nil {
		return nil
	}
	return fmt.Errorf("shadow rule %s is not counted: %w", rule.Name, refused.err)
}

// unauthenticated asks for a key. keyProblem says what is wrong with one that was sent.
func unauthenticated(policy *snapshot, keyProblem string) *refusal {
	keyHeaders := policy.Identity.KeyHeaders
	refused := &refusal{
		reason:    Unauthenticated,
		status:    http.StatusUnauthorized,
		detail:    keyProblem,
		challenge: `ApiKey header="` + keyHeaders[0] + `"`,
	}
	if slices.Contains(keyHeaders, authorization) || policy.JWT != nil {
		refused.challenge = `Bearer realm="` + policy.Namespace + `"`
	}
	if keyProblem == "" {
		refused.detail = "An API key is required. Send it in the " + strings.Join(keyHeaders, " or ") + " header."
	}
	return refused
}
