package notify

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/plangate/plangate/gate/internal/records"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/plans/view"
	"github.com/plangate/plangate/store"
)

// message is the body of a post.
type message struct {
	Type string `json:"type"`
	// Timestamp is when the event happened, on the store's clock.
	Timestamp time.Time `json:"timestamp"`
	Data      details   `json:"data"`
}

// details leaves out what does not apply to an event. Amounts are in the unit of
// the plan or rule, and money is a decimal.
type details struct {
	Account string `json:"account"`
	// Rule is empty for the plan.
	Rule string `json:"rule,omitempty"`
	// CapOf is "account" or "key" for a cap. KeyID is then the key's first id, before any rotation.
	CapOf parsed.Level `json:"cap_of,omitempty"`
	KeyID string       `json:"key_id,omitempty"`
	Model string       `json:"model,omitempty"`
	Limit string       `json:"limit,omitempty"`
	// Percent is the share of the limit that was reached.
	Percent  int         `json:"percent,omitempty"`
	Used     json.Number `json:"used,omitempty"`
	Capacity json.Number `json:"capacity,omitempty"`
	Balance  json.Number `json:"balance,omitempty"`
	Until    time.Time   `json:"until,omitzero"`
}

// messageOf reports false for an event that cannot be told: one of a kind that a
// later version recorded.
func messageOf(event store.Event, policy *plans.Policy) (message, bool) {
	record, _ := records.Parse(event.Record)
	// A digest of a rule's further values may follow its name.
	ruleName, _, _ := strings.Cut(strings.TrimPrefix(record.Rule, records.Funds), ":")
	m := message{
		Timestamp: event.At.UTC(),
		Data:      details{Account: record.Account, Rule: ruleName, Model: event.Label, Limit: event.Limit},
	}
	rule := policy.Rule(ruleName)
	if rule != nil {
		// A record has the name in lower case.
		m.Data.Rule = rule.Name
	}
	keyID, capsMoney, isCap := record.Cap()
	if isCap {
		m.Data.Rule = ""
		m.Data.CapOf = parsed.OfAccount
	}
	if keyID != "" {
		m.Data.CapOf = parsed.OfKey
		m.Data.KeyID = keyID
	}
	amount := func(count int64) json.Number {
		if isCap {
			return view.Amount(count, capsMoney)
		}
		if rule == nil && ruleName != records.Plan {
			// The rule has left the policy, so nothing says whether it counted money.
			return ""
		}
		return view.Amount(count, rule != nil && rule.Money)
	}

	switch event.Kind {
	case store.ShareReached:
		m.Type = "limit.reached"
		m.Data.Percent = event.Share
		m.Data.Used = amount(event.Amount)
		m.Data.Capacity = amount(event.Capacity)
		m.Data.Until = event.Until.UTC()
	case store.CreditExhausted:
		m.Type = "credit.exhausted"
		m.Data.Balance = amount(event.Amount)
	case store.BanStarted:
		m.Type = "account.banned"
		m.Data.Until = event.Until.UTC()
	default:
		return message{}, false
	}
	return m, true
}
