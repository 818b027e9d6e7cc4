package server

import (
	"fmt"
	"strings"

	"github.com/plangate/plangate/cmd/internal/stores"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// booksAddress is "" where there are no books.
func (c *Config) booksAddress(policy *plans.Policy) string {
	given := strings.TrimSpace(c.Books)
	switch {
	case !c.usesBooks(policy):
		return ""
	case given != "":
		return given
	case stores.Scheme(c.Store) == "memory", stores.Scheme(c.Store) == "sqlite":
		return c.Store
	}
	return ""
}

// usesBooks is false of a server that has only descriptor files, and no admin API with tokens and an audit trail.
func (c *Config) usesBooks(policy *plans.Policy) bool { return policy != nil || c.adminToken() != "" }

// checkBooksFor says why a policy cannot be served without books.
func (c *Config) checkBooksFor(policy *plans.Policy) error {
	if c.booksAddress(policy) != "" {
		return nil
	}
	need := needForBooks(policy)
	if need == "" {
		return nil
	}
	return fmt.Errorf("%s, which needs books, and Redis alone has none. Serve with --books sqlite:PATH or --books postgres://HOST/DATABASE; "+
		"the first start copies what Redis has into them, so first stop every replica of an earlier release", need)
}

// needForBooks is "" if the store alone can serve a policy.
func needForBooks(policy *plans.Policy) string {
	if policy.KeepUsage > 0 {
		return "the policy has usage_history"
	}
	for _, rule := range policy.Rules {
		if rule.Terms.Beyond() == store.BeyondCredit {
			return "the rule " + rule.Name + " has beyond: credit"
		}
	}
	for _, plan := range policy.Plans {
		if drawsCredit(plan) {
			return "the plan " + plan.Name + " has beyond: credit"
		}
	}
	for _, key := range policy.Keys {
		if key.Own != nil && drawsCredit(key.Plan) {
			return "a static key has beyond: credit"
		}
	}
	return ""
}

func drawsCredit(plan *parsed.Plan) bool {
	for _, terms := range plan.RuleTerms {
		if terms.Beyond() == store.BeyondCredit {
			return true
		}
	}
	return plan.Terms.Beyond() == store.BeyondCredit
}
