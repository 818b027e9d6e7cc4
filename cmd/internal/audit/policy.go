package audit

import (
	"bytes"
	"encoding/json"
	"time"

	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/plans/view"
)

// parts has the values of a policy, by names such as "identity", "plans.pro" and "keys.ID".
type parts = map[string]json.RawMessage

// maxKeysShown bounds the static keys in one entry.
const maxKeysShown = 100

// PolicyChange returns the parts in which two policies differ, as each has them.
// It shows them as plangate check does, and so without secrets.
func PolicyChange(old, next *plans.Policy) (oldValue, newValue json.RawMessage) {
	before := partsOf(old)
	after := partsOf(next)
	for name, value := range before {
		if bytes.Equal(value, after[name]) {
			delete(before, name)
			delete(after, name)
		}
	}
	addChangedKeys(before, old, next)
	addChangedKeys(after, next, old)
	return Value(before), Value(after)
}

func partsOf(policy *plans.Policy) parts {
	shown := view.OfPolicy(policy)
	var all parts
	_ = json.Unmarshal(Value(shown), &all) // It is a JSON object.
	delete(all, "plans")
	for _, plan := range shown.Plans {
		all["plans."+plan.Name] = Value(plan)
	}
	var order []string
	for _, rule := range shown.Rules {
		all["rules."+rule.Name] = Value(rule)
		order = append(order, rule.Name)
	}
	all["rules"] = Value(order)
	return all
}

// staticKey is what the trail shows of a key that a policy lists.
type staticKey struct {
	Account string    `json:"account,omitempty"`
	Plan    string    `json:"plan"`
	Limits  string    `json:"limits,omitempty"`
	Rules   string    `json:"rules,omitempty"`
	Expires time.Time `json:"expires,omitzero"`
}

func showKey(key *parsed.StaticKey) staticKey {
	shown := staticKey{Account: key.Account, Plan: key.Plan.Name, Expires: key.Expires.UTC()}
	if key.Own != nil {
		shown.Limits = key.Own.Limits
		shown.Rules = key.Own.Rules
	}
	return shown
}

// addChangedKeys adds the static keys of a policy that another lacks, or has with other values.
func addChangedKeys(to parts, policy, other *plans.Policy) {
	othersKeys := make(map[[32]byte]*parsed.StaticKey, len(other.Keys))
	for i := range other.Keys {
		othersKeys[other.Keys[i].Digest] = &other.Keys[i]
	}
	changed := 0
	for i := range policy.Keys {
		key := &policy.Keys[i]
		counterpart := othersKeys[key.Digest]
		if counterpart != nil && showKey(counterpart) == showKey(key) {
			continue
		}
		changed++
		if changed <= maxKeysShown {
			to["keys."+keys.ID(key.Digest)] = Value(showKey(key))
		}
	}
	if changed > maxKeysShown {
		to["more_keys"] = Value(changed - maxKeysShown)
	}
}
