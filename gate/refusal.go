package gate

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/plangate/plangate/gate/answer"
	"github.com/plangate/plangate/plans/parsed"
)

// refusal is how a stage ends a request. Every stage returns one, or nil to go on.
type refusal = answer.Refusal

func badRequest(detail string) *refusal {
	return &refusal{Reason: BadRequest, Status: http.StatusBadRequest, Detail: detail}
}

func unavailable(detail string, cause error) *refusal {
	return &refusal{Reason: Unavailable, Status: http.StatusServiceUnavailable, Detail: detail, Err: cause}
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

// declaredFalsely refuses a request that disproves a word of the proxy's declaration.
func declaredFalsely(word parsed.Fact) *refusal {
	const format = "The proxy's config declares %q, which is not true of this request. Generate it again with plangate envoy."
	return misconfigured(fmt.Sprintf(format, word))
}

// shadowSkipped is what the log gets in place of a shadow rule's refusal, as such
// a rule refuses nothing. It is nil where the fault is the client's.
func shadowSkipped(rule *parsed.Rule, refused *refusal) error {
	if refused.Err == nil {
		return nil
	}
	return fmt.Errorf("shadow rule %s is not counted: %w", rule.Name, refused.Err)
}

// unauthenticated asks for a key. keyProblem says what is wrong with one that was sent.
func unauthenticated(policy *snapshot, keyProblem string) *refusal {
	keyHeaders := policy.Identity.KeyHeaders
	refused := &refusal{
		Reason:    Unauthenticated,
		Status:    http.StatusUnauthorized,
		Detail:    keyProblem,
		Challenge: `ApiKey header="` + keyHeaders[0] + `"`,
	}
	if slices.Contains(keyHeaders, authorization) || policy.JWT != nil {
		refused.Challenge = `Bearer realm="` + policy.Namespace + `"`
	}
	if keyProblem == "" {
		refused.Detail = "An API key is required. Send it in the " + strings.Join(keyHeaders, " or ") + " header."
	}
	return refused
}
