// Package keys finds the account and plan of an API key: among the policy's
// static keys, then the managed keys, then by a lookup. It keeps digests of
// keys, never the keys themselves.
package keys

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/plangate/plangate/plans"
)

// Digest is the SHA-256 of a key.
type Digest = [sha256.Size]byte

// ID is the public name of the key with this digest. It is hashed once more, so
// that it gives away no part of a digest that a policy lists.
func ID(digest Digest) string {
	id := sha256.Sum256(append([]byte("plangate key id "), digest[:]...))
	return hex.EncodeToString(id[:8])
}

// Grant is what a known key stands for.
type Grant struct {
	// ID names the key in headers and logs.
	ID string
	// Account owns the counters. For a key without one it is "key:" and the ID.
	Account string
	Plan    *plans.Plan
	// Expires is zero for never.
	Expires time.Time
	Revoked bool
	// droppedRule is one for which the key has limits, but the policy no rule.
	droppedRule string
}

func (g *Grant) errDroppedRule() error {
	if g.droppedRule == "" {
		return nil
	}
	return fmt.Errorf("rules: the policy has no rule %.64q that takes limits", g.droppedRule)
}

func (g *Grant) expired() bool { return !g.Expires.IsZero() && !time.Now().Before(g.Expires) }

// The errors of a key that is known, but no longer counts.
var (
	ErrRevoked = errors.New("the API key has been revoked")
	ErrExpired = errors.New("the API key has expired")
)

func (g *Grant) check() error {
	switch {
	case g.Revoked:
		return ErrRevoked
	case g.expired():
		return ErrExpired
	}
	return nil
}

// Answer is what a source or the vault says of a key. Only Plan is required.
type Answer struct {
	Plan    Text `json:"plan"`
	Account Text `json:"account,omitempty"`
	// Limits and Rules override the plan's, as a static key's do: "50/s",
	// "[50/s, 1000/day]", "{search: 5/min}", or the same in JSON.
	Limits Text `json:"limits,omitempty"`
	Rules  Text `json:"rules,omitempty"`
	// Renews and Expires are what plans.ParseTime reads.
	Renews  Text `json:"renews,omitempty"`
	Expires Text `json:"expires,omitempty"`
}

// Text is a string that also takes a JSON number, list or object, as its source.
type Text string

// UnmarshalJSON implements json.Unmarshaler.
func (t *Text) UnmarshalJSON(data []byte) error {
	text := string(data)
	if data[0] == '"' || text == "null" {
		text = ""
		if err := json.Unmarshal(data, &text); err != nil {
			return err
		}
	}
	*t = Text(strings.TrimSpace(text))
	return nil
}

// Grant reads the answer under a policy, or says what is wrong with it.
func (a *Answer) Grant(policy *plans.Policy, id string) (*Grant, error) {
	if a.Plan == "" {
		return nil, errors.New("no plan is given")
	}
	renews, err := a.Renews.time("renews")
	if err != nil {
		return nil, err
	}
	g := &Grant{ID: id, Account: cmp.Or(string(a.Account), "key:"+id)}
	if g.Expires, err = a.Expires.time("expires"); err != nil {
		return nil, err
	}
	if g.Plan, g.droppedRule, err = policy.PlanForKey(string(a.Plan), string(a.Limits), string(a.Rules), plans.AnniversaryOf(renews)); err != nil {
		return nil, err
	}
	return g, plans.CheckAccount(g.Account)
}

func (t Text) time(field string) (time.Time, error) {
	if t == "" {
		return time.Time{}, nil
	}
	parsed, err := plans.ParseTime(string(t))
	if err != nil {
		return parsed, fmt.Errorf("%s %.40q: %w", field, t, err)
	}
	return parsed, nil
}
