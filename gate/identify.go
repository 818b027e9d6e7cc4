package gate

import (
	"encoding/base64"
	"net/http"
	"slices"
	"strings"

	"github.com/plangate/plangate/internal/pathmatch"
	"github.com/plangate/plangate/plans"
)

const authorization = "authorization"

// identify finds the caller's plan and account, and reports whether to go on.
func (e *evaluation) identify() bool {
	if !e.suppliesKeys() {
		return false
	}
	jwt := e.policy.JWT
	key, ambiguous := presentedKey(e.request, &e.policy.Identity, jwt != nil)
	if ambiguous {
		e.refuse(BadRequest, http.StatusBadRequest, "The request has two different API keys. Send one.")
		return false
	}
	e.plan = e.policy.Anonymous
	if key != "" && !e.findKey(key) || key == "" && jwt != nil && hasToken(e.request) && !e.signIn(jwt) {
		return false
	}
	if e.plan != nil {
		e.decision.Plan = e.plan.Name
	}
	return true
}

// suppliesKeys fails a config that declares what it supplies, but leaves out a
// place for the key: paying callers would count as anonymous.
func (e *evaluation) suppliesKeys() bool {
	r, id := e.request, &e.policy.Identity
	if r.HasAllHeaders || r.Declared == "" {
		return true
	}
	for i, name := range id.KeyHeaders {
		if _, sent := r.Header(name); sent {
			continue
		}
		if fact := plans.Header.Fact(name); !r.supplies(fact) && (i > 0 || !r.declares("api_key")) {
			e.lacks("identity.key_headers", plans.Header.Fact(name))
			return false
		}
	}
	if e.policy.JWT != nil && !r.supplies(plans.Header.Fact(authorization)) {
		e.lacks("keys.jwt", plans.Header.Fact(authorization))
		return false
	}
	if id.KeyQuery != "" && !r.supplies(plans.FactPath) {
		e.lacks("identity.key_query", plans.FactPath)
		return false
	}
	return true
}

// presentedKey returns the request's key, or "". The API might believe either of
// two different keys, so those are ambiguous.
func presentedKey(r *Request, id *plans.Identity, skipTokens bool) (key string, ambiguous bool) {
	found := func(candidate string) {
		if candidate != "" && (!skipTokens || !isToken(candidate)) {
			key, ambiguous = candidate, ambiguous || key != "" && key != candidate
		}
	}
	readHeader := func(name, value string) {
		// Proxies join repeated lines with commas.
		for item := range strings.SplitSeq(value, ",") {
			if item = strings.TrimSpace(item); name == authorization {
				item = credential(item)
			}
			found(item)
		}
	}
	readHeader(id.KeyHeaders[0], r.Key)
	for _, h := range r.Headers {
		if slices.Contains(id.KeyHeaders, h.Name) {
			readHeader(h.Name, h.Value)
		}
	}
	if id.KeyQuery != "" {
		// The name must be as written, since that is what strip_key removes. A
		// "+" stays, since a key has no spaces.
		for name, value := range r.queryPairs {
			if name == id.KeyQuery {
				found(pathmatch.Unescape(value))
			}
		}
	}
	return key, ambiguous
}

// credential is the key in an authorization value: what follows the scheme, or
// Basic's user name. A parameter, as Digest has, is none.
func credential(value string) string {
	scheme, token, hasScheme := strings.Cut(value, " ")
	if token = strings.TrimSpace(token); !hasScheme {
		token = value
	}
	switch {
	case strings.EqualFold(scheme, "bearer") && hasScheme:
		return token
	case strings.EqualFold(token, "bearer"), strings.Contains(strings.TrimRight(token, "="), "="):
		return ""
	case strings.EqualFold(scheme, "basic"):
		if decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(token, "=")); err == nil && hasScheme {
			user, _, _ := strings.Cut(string(decoded), ":")
			return user
		}
	}
	return token
}

func (e *evaluation) refuseKey() {
	id := &e.policy.Identity
	challenge := `ApiKey header="` + id.KeyHeaders[0] + `"`
	if slices.Contains(id.KeyHeaders, authorization) || e.policy.JWT != nil {
		challenge = `Bearer realm="` + e.policy.Namespace + `"`
	}
	detail := e.keyProblem
	if detail == "" {
		detail = "An API key is required. Send it in the " + strings.Join(id.KeyHeaders, " or ") + " header."
	}
	e.decision.Plan = ""
	e.decision.Headers = append(e.decision.Headers, Header{"www-authenticate", challenge})
	e.refuse(Unauthenticated, http.StatusUnauthorized, detail)
}
