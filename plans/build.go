package plans

import (
	"encoding/json"
	"errors"
)

// Spec is the common part of a policy, for a program to build. Parse takes all the rest.
type Spec struct {
	Namespace string `json:"namespace,omitempty"`
	// Anonymous names the plan of callers without a key.
	Anonymous string              `json:"anonymous,omitempty"`
	Identity  IdentitySpec        `json:"identity,omitzero"`
	Plans     map[string]PlanSpec `json:"plans,omitempty"`
	Rules     []RuleSpec          `json:"rules,omitempty"`
}

// IdentitySpec is the policy's identity.
type IdentitySpec struct {
	KeyHeaders     []string `json:"key_headers,omitempty"`
	TrustedHops    int      `json:"trusted_hops,omitempty"`
	TrustedProxies []string `json:"trusted_proxies,omitempty"`
}

// PlanSpec is a plan. Its limits are rates, such as "5/s".
type PlanSpec struct {
	Limits     []string `json:"limits,omitempty"`
	Concurrent int      `json:"concurrent,omitempty"`
	Unlimited  bool     `json:"unlimited,omitempty"`
}

// RuleSpec is a rule.
type RuleSpec struct {
	Name       string    `json:"name"`
	Match      MatchSpec `json:"match,omitzero"`
	By         []string  `json:"by,omitempty"`
	Limits     []string  `json:"limits,omitempty"`
	Concurrent int       `json:"concurrent,omitempty"`
}

// MatchSpec selects a rule's requests.
type MatchSpec struct {
	Paths   []string `json:"path,omitempty"`
	Methods []string `json:"method,omitempty"`
	When    string   `json:"when,omitempty"`
}

// Build validates a spec as Parse would the same file, and so expands ${NAME}.
func Build(spec Spec) (*Policy, error) {
	text, err := json.MarshalIndent(spec, "", " ")
	if err != nil {
		return nil, err
	}
	policy, err := Parse("spec", text)
	var problems Problems
	if !errors.As(err, &problems) {
		return policy, err
	}
	// Their line numbers are those of a text that the caller never sees.
	faults := make([]error, len(problems))
	for i, problem := range problems {
		faults[i] = errors.New(problem.Message)
	}
	return nil, errors.Join(faults...)
}
