package records

import (
	"strings"

	"github.com/plangate/plangate/store"
)

// Cap stands in place of a rule's name for the counters of an account's cap. Followed
// by ":key:" and an id, it has those of a key's. Money ends the name of either in money.
const Cap = "@cap"

const capOfKey = Cap + ":key:"

// Cap names the record of a key's cap or, where keyID is "", of its account's.
func (n Names) Cap(account, keyID string, isMoney bool) store.Key {
	name := Cap
	if keyID != "" {
		name = capOfKey + keyID
	}
	if isMoney {
		name += Money
	}
	return n.Account(account, name)
}

// Cap reports whether the record is that of a cap. keyID is "" for an account's.
func (p Parsed) Cap() (keyID string, isMoney, isCap bool) {
	name, isMoney := strings.CutSuffix(p.Rule, Money)
	keyID, isOfKey := strings.CutPrefix(name, capOfKey)
	if !isOfKey {
		return "", isMoney, name == Cap
	}
	return keyID, isMoney, true
}
