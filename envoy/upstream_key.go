package envoy

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/plangate/plangate/plans"
)

// UpstreamKey is the seller's own key for the API, which takes the place of the customer's.
type UpstreamKey struct {
	// Variable is the name of the variable in Envoy's environment that holds the key.
	Variable string
	// Header carries the key. "" stands for authorization, in which "Bearer " comes first.
	Header string
}

// variableName takes no lower case, so that a key given in a name's place is refused.
var variableName = regexp.MustCompile(`^[A-Z_][A-Z0-9_]*$`)

func (k *UpstreamKey) validate() error {
	if k == nil {
		return nil
	}
	// The errors repeat neither text, as it may be the key.
	if !variableName.MatchString(k.Variable) {
		return errors.New("the upstream's key needs the name of a variable, in capitals and without $, such as OPENAI_API_KEY")
	}
	if k.Header != "" && !httpguts.ValidHeaderFieldName(k.Header) {
		return errors.New("the header for the upstream's key must be a name alone, such as x-api-key")
	}
	return nil
}

// checkPolicy refuses a plan that may call all of the API without saying so. Under one key
// of the seller's, its customers could read each other's files, batches and stored responses.
func (k *UpstreamKey) checkPolicy(policy *plans.Policy) error {
	if k == nil {
		return nil
	}
	for _, plan := range policy.Plans {
		if plan.Allow == nil || len(plan.Allow.Paths) == 0 {
			return fmt.Errorf("the plan %s has no allow.paths, so under your key its customers could read what others have stored in the API. "+
				"List what it sells, such as allow: {paths: /v1/chat/completions}, or write paths: /** to sell all", plan.Name)
		}
	}
	return nil
}

// keySwap is the data of swap_key.lua.
type keySwap struct {
	Variable, Header, Prefix string
	// Removed are the headers in which a customer may send a key or a token.
	Removed []string
}

func (k *UpstreamKey) swap(keyHeaders []string) keySwap {
	const authorization = "authorization"
	swap := keySwap{Variable: k.Variable, Header: strings.ToLower(cmp.Or(k.Header, authorization))}
	swap.Removed = sortedSet(slices.Concat(keyHeaders, []string{authorization}))
	if swap.Header == authorization {
		swap.Prefix = "Bearer "
	}
	return swap
}
