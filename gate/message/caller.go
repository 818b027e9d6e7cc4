package message

import (
	"net/netip"

	"github.com/plangate/plangate/plans/parsed"
)

// The request headers that tell the API who is calling.
const (
	PlanHeader    = parsed.OwnHeaderPrefix + "plan"
	AccountHeader = parsed.OwnHeaderPrefix + "account"
	KeyIDHeader   = parsed.OwnHeaderPrefix + "key-id"
)

// Caller is who made a request. Account and KeyID are empty without a known key.
type Caller struct {
	Address netip.Addr `json:"address,omitzero"`
	Plan    string     `json:"plan,omitempty"`
	Account string     `json:"account,omitempty"`
	KeyID   string     `json:"key_id,omitempty"`
}

// Headers returns what the API is told. Those with no value are not sent.
func (c *Caller) Headers() [3]Header {
	return [3]Header{{PlanHeader, c.Plan}, {AccountHeader, c.Account}, {KeyIDHeader, c.KeyID}}
}

// Sets reports whether Headers gives a header a value.
func (c *Caller) Sets(name string) bool {
	for _, h := range c.Headers() {
		if h.Name == name {
			return h.Value != ""
		}
	}
	return false
}
