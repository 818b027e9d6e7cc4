package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strings"

	"github.com/plangate/plangate/gate/message"
	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/plans/parsed"
)

// identity is who is calling, as the identify stage found it.
type identity struct {
	Caller
	// plan is nil for a caller without a key, if the policy has no anonymous plan.
	plan *parsed.Plan
	// suspended is the reason why the account, or a parent of it, is suspended.
	suspended string
	// parents are the accounts that also pay for the caller's requests, nearest first.
	parents []keys.Parent
	// capID names the counters of the key's cap. It outlives a rotation, and is "" without a key.
	capID string
	// keyProblem says why a key that was sent does not count.
	keyProblem string
	// keyEnded says that the key was a good one once, so its caller is not taken for anonymous.
	keyEnded bool
	// isUnfunded says that the books have no balance of the account, so none is looked for in the store.
	isUnfunded bool
}

func anonymous(policy *snapshot, address netip.Addr) (who identity) {
	who.Address = address
	who.setPlan(policy.Anonymous)
	return who
}

func holderOf(grant *keys.Grant, address netip.Addr) (who identity) {
	who.Caller = Caller{Address: address, Account: grant.Account, KeyID: grant.ID}
	who.capID = cmp.Or(grant.Lineage, grant.ID)
	who.suspended = grant.Suspended
	who.parents = grant.Parents
	who.setPlan(grant.Plan)
	return who
}

func (who *identity) setPlan(plan *parsed.Plan) {
	who.plan = plan
	if plan != nil {
		who.Plan = plan.Name
	}
}

// needsKey reports whether only a public path is open to the caller.
func (who *identity) needsKey(policy *snapshot) bool {
	return who.plan == nil || who.keyEnded || who.keyProblem != "" && policy.Identity.RejectUnknownKey
}

func (who *identity) isIn(callers *parsed.Callers) bool {
	return callers.HasAddress(who.Address) || callers.HasAccount(who.Account)
}

func checkAddress(policy *snapshot, address netip.Addr) *refusal {
	if !address.IsValid() && policy.Block.HasAddresses() {
		return notSupplied(factAddress, "block")
	}
	if policy.Block.HasAddress(address) {
		return addressBlocked()
	}
	return nil
}

func addressBlocked() *refusal {
	return &refusal{Reason: Blocked, Status: http.StatusForbidden, Detail: "This address is blocked."}
}

// identify finds the caller's account and plan from the request's key or token.
func identify(ctx context.Context, policy *snapshot, r *Request, address netip.Addr, budget budgetFunc) (identity, *refusal) {
	unidentified := identity{Caller: Caller{Address: address}}
	refused := checkKeysAreSupplied(policy, r)
	if refused != nil {
		return unidentified, refused
	}
	offered := readCredentials(r, policy.Policy)
	switch {
	case offered.conflicting:
		return unidentified, twoKeys()
	case offered.key != "":
		grant, err := findKey(ctx, policy, offered, budget(policy, r, address))
		return identifyByKey(policy, address, grant, err)
	case offered.hasToken:
		return identifyByToken(ctx, policy, r, address)
	}
	return anonymous(policy, address), nil
}

func twoKeys() *refusal { return badRequest("The request has two different API keys. Send one.") }

// checkKeysAreSupplied fails a config that declares what it supplies, but leaves
// out a place for the key: paying callers would count as anonymous.
func checkKeysAreSupplied(policy *snapshot, r *Request) *refusal {
	if r.HasAllHeaders || r.Declared == nil {
		return nil
	}
	for i, name := range policy.Identity.KeyHeaders {
		if _, sent := r.Header(name); sent {
			continue
		}
		sentAsEntry := i == 0 && r.Declared.Has("api_key")
		if !sentAsEntry && !r.Declared.Has(parsed.Header.Fact(name)) {
			return notSupplied(parsed.Header.Fact(name), "identity.key_headers")
		}
	}
	if policy.JWT != nil && !r.Supplies(parsed.Header.Fact(authorization)) {
		return notSupplied(parsed.Header.Fact(authorization), "keys.jwt")
	}
	if policy.Identity.KeyQuery != "" && !r.Supplies(parsed.FactPath) {
		return notSupplied(parsed.FactPath, "identity.key_query")
	}
	return nil
}

var errTwoKeys = errors.New("the user name and the password are different keys")

// findKey returns nil for an unknown key. Of Basic authorization it takes
// whichever half is a key.
func findKey(ctx context.Context, policy *snapshot, offered credentials, budget keys.Budget) (*keys.Grant, error) {
	grant, err := policy.keys.Find(ctx, offered.key, budget)
	if offered.password == "" || offered.password == offered.key || hasEnded(err) {
		return grant, err
	}
	otherGrant, otherErr := policy.keys.Find(ctx, offered.password, budget)
	switch {
	case grant != nil && (otherGrant != nil || hasEnded(otherErr)):
		return nil, errTwoKeys
	case grant != nil:
		// The other half is only filler, so a failure to look it up refuses no customer.
		return grant, nil
	case otherGrant != nil || otherErr != nil:
		return otherGrant, otherErr
	}
	return nil, err
}

func hasEnded(err error) bool {
	return errors.Is(err, keys.ErrRevoked) || errors.Is(err, keys.ErrExpired)
}

// identifyByKey takes the result of finding a key.
func identifyByKey(policy *snapshot, address netip.Addr, grant *keys.Grant, err error) (identity, *refusal) {
	if err == nil && grant != nil {
		return holderOf(grant, address), nil
	}
	who := anonymous(policy, address)
	who.keyEnded = hasEnded(err)
	switch {
	case err == nil:
		who.keyProblem = "The API key was not recognised."
	case errors.Is(err, keys.ErrRevoked):
		who.keyProblem = "The API key has been revoked."
	case errors.Is(err, keys.ErrExpired):
		who.keyProblem = "The API key has expired."
	default:
		return identity{Caller: Caller{Address: address}}, unverified(err)
	}
	return who, nil
}

// unverified refuses under every on_store_error: the key may be anyone's, or no one's.
func unverified(err error) *refusal {
	if errors.Is(err, errTwoKeys) {
		return twoKeys()
	}
	if over, ok := errors.AsType[overBudgetError](err); ok {
		return &refusal{
			Reason:     Limited,
			Status:     http.StatusTooManyRequests,
			Detail:     "Too many API keys from this address were not recognised.",
			Limit:      over.limit,
			RetryAfter: over.wait,
		}
	}
	return unavailable("The API key cannot be checked at the moment.", err)
}

// jwksFailure starts those of Envoy's reasons that are no fault of the token.
const jwksFailure = "Jwks remote fetch"

// identifyByToken reads the claims of a token that Envoy verified, or why it did not.
func identifyByToken(ctx context.Context, policy *snapshot, r *Request, address netip.Addr) (identity, *refusal) {
	unidentified := identity{Caller: Caller{Address: address}}
	jwt := policy.JWT
	for _, fact := range []parsed.Fact{jwt.Account, jwt.Plan} {
		if !r.Supplies(fact) {
			return unidentified, notSupplied(fact, "keys.jwt")
		}
	}
	account, _ := message.FindAttribute(r.Attributes, jwt.Account)
	plan, _ := message.FindAttribute(r.Attributes, jwt.Plan)
	if account != "" && plan != "" {
		grant, err := policy.keys.SignIn(ctx, account, plan)
		if err != nil {
			return unidentified, unverified(fmt.Errorf("a verified token: %w", err))
		}
		return holderOf(grant, address), nil
	}

	who := anonymous(policy, address)
	failure, _ := message.FindAttribute(r.Attributes, parsed.FactJWTFailure)
	switch {
	case strings.HasPrefix(failure, jwksFailure):
		return unidentified, unverified(errors.New("the proxy cannot fetch the signing keys of keys.jwt"))
	case failure != "":
		who.keyProblem = "The token was not accepted: " + failure + "."
	default:
		who.keyProblem = fmt.Sprintf("The token must be verified, and have %s and %s as text.", jwt.Account, jwt.Plan)
		who.keyEnded = true
	}
	return who, nil
}
