// Package records names the records in which the gate counts. The names are
// part of the stored format:
//
//	NAMESPACE:{OWNER}               a plan's counters, and bans on every path
//	NAMESPACE:{OWNER}:RULE          a rule's counters, and the owner's penalties under it
//	NAMESPACE:{OWNER}:RULE:DIGEST   a rule's counters, split further by some values
//
// OWNER is a:ACCOUNT, ip:ADDRESS, v:DIGEST or all:RULE. A client's text appears
// only as a digest, so it can neither forge a name nor lengthen one.
package records

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"net/netip"
	"strings"

	"github.com/plangate/plangate/internal/clientaddr"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// Plan stands in place of a rule's name for the plan's own record.
const Plan = ""

// These stand in place of a rule's name for records that belong to no rule. No
// rule's name can start with "@".
const (
	// UnknownKeys counts the unknown keys that an address has had looked up.
	UnknownKeys = "@unknown-keys"
	// UsagePath counts a caller's requests for their own usage.
	UsagePath = "@usage"
)

// Money ends the name of a record that counts money, where another of the same owner may not.
const Money = ":money"

// Braces end a Redis hash tag, so an account's are escaped.
var (
	accountEscaper   = strings.NewReplacer("%", "%25", "{", "%7B", "}", "%7D")
	accountUnescaper = strings.NewReplacer("%25", "%", "%7B", "{", "%7D", "}")
)

// Names gives the names of one policy's records.
type Names struct {
	namespace string
	ipv6Bits  int
}

// For returns the names of a policy's records.
func For(policy *plans.Policy) Names {
	return Names{namespace: policy.Namespace, ipv6Bits: policy.Identity.IPv6Prefix}
}

// Account names an account's record under a rule.
func (n Names) Account(account, rule string) store.Key {
	if strings.ContainsAny(account, "%{}") {
		account = accountEscaper.Replace(account)
	}
	return store.Key{Name: n.name("a:", account, rule), Class: store.Pinned}
}

// Address names an address's record under a rule.
func (n Names) Address(address netip.Addr, rule string) store.Key {
	return store.Key{Name: n.name("ip:", clientaddr.Network(address, n.ipv6Bits), rule), Class: store.ByAnyone}
}

// Caller names the account's record, or the address's if the account is "".
func (n Names) Caller(account string, address netip.Addr, rule string) store.Key {
	if account != "" {
		return n.Account(account, rule)
	}
	return n.Address(address, rule)
}

// Everyone names the one record of a rule that has by: all.
func (n Names) Everyone(rule string) store.Key {
	return store.Key{Name: n.name("all:", strings.ToLower(rule), Plan), Class: store.Pinned}
}

// Shared names a rule's record for all callers that have some values.
func (n Names) Shared(values Values, rule string) store.Key {
	key := store.Key{Name: n.name("v:", digest(values.encoded), rule), Class: store.Pinned}
	if values.clientChooses {
		key.Class = store.ByAnyone
	}
	return key
}

// Bucket names a record that a program's own function chose.
func (n Names) Bucket(bucket, rule string) store.Key {
	return store.Key{Name: n.name("v:", digest([]byte("own "+bucket)), rule), Class: store.ByAnyone}
}

// Split names the part of an owner's record that has some values.
func Split(owner store.Key, values Values) store.Key {
	key := store.Key{Name: SplitPrefix(owner) + digest(values.encoded), Class: owner.Class}
	if values.clientChooses && owner.Class == store.Pinned {
		key.Class = store.ByAccount
	}
	return key
}

// SplitPrefix starts the name of each part of an owner's record.
func SplitPrefix(owner store.Key) string { return owner.Name + ":" }

// Prefix starts the name of every record.
func (n Names) Prefix() string { return n.namespace + ":{" }

// AccountsPrefix starts the name of every account's records.
func (n Names) AccountsPrefix() string { return n.namespace + ":{a:" }

func (n Names) name(kind, owner, rule string) string {
	if rule == Plan {
		return n.namespace + ":{" + kind + owner + "}"
	}
	return n.namespace + ":{" + kind + owner + "}:" + strings.ToLower(rule)
}

// Parsed is the name of a caller's record, taken apart.
type Parsed struct {
	// One of Account and Address is set.
	Account, Address string
	// Rule is all that follows the owner.
	Rule string
}

// Parse reports false for a record that belongs to no account or address.
func Parse(name string) (Parsed, bool) {
	_, name, _ = strings.Cut(name, "{")
	owner, rest, _ := strings.Cut(name, "}")
	kind, value, _ := strings.Cut(owner, ":")
	parsed := Parsed{Rule: strings.TrimPrefix(rest, ":")}
	switch kind {
	case "a":
		parsed.Account = accountUnescaper.Replace(value)
	case "ip":
		parsed.Address = value
	}
	return parsed, parsed.Account != "" || parsed.Address != ""
}

// RuleOf returns the rule that a record counts under, or Plan, Cap or the like, without the values that split it.
func RuleOf(name string) string {
	parsed, _ := Parse(name)
	rule, _, _ := strings.Cut(parsed.Rule, ":")
	return rule
}

// Values are those by which a rule splits its counters. The zero value has none.
type Values struct {
	encoded []byte
	// clientChooses says that a client can make up new values, and so new records.
	clientChooses bool
}

// IsEmpty reports whether no value was added.
func (v Values) IsEmpty() bool { return len(v.encoded) == 0 }

// With adds the value of one item of a rule's by.
func (v Values) With(by parsed.By, value string) Values { return v.add(by, '=', value) }

// WithStandIn adds the caller's record in place of a value that is missing.
func (v Values) WithStandIn(by parsed.By, caller store.Key) Values {
	return v.add(by, '?', caller.Name)
}

func (v Values) add(by parsed.By, marker byte, value string) Values {
	v.encoded = append(v.encoded, byte(by.Kind))
	v.encoded = appendWithLength(v.encoded, by.Argument)
	v.encoded = append(v.encoded, marker)
	v.encoded = appendWithLength(v.encoded, value)
	v.clientChooses = v.clientChooses || ClientChooses(by)
	return v
}

// ClientChooses reports whether a client can make up new values of one item of a rule's by.
func ClientChooses(by parsed.By) bool {
	return by.Kind != parsed.ByCaller && by.Kind != parsed.ByKey && by.Kind != parsed.ByRoute
}

func appendWithLength(encoded []byte, text string) []byte {
	encoded = binary.AppendUvarint(encoded, uint64(len(text)))
	return append(encoded, text...)
}

func digest(encoded []byte) string {
	sum := sha256.Sum256(encoded)
	return base64.RawURLEncoding.EncodeToString(sum[:18])
}
