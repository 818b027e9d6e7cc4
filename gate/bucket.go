package gate

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"net/netip"
	"slices"
	"strings"

	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
)

// Record names are part of the stored format:
//
//	NAMESPACE:{OWNER}               a plan's counters
//	NAMESPACE:{OWNER}:RULE          a rule's, and the owner's penalties under it
//	NAMESPACE:{OWNER}:RULE:DIGEST   a rule's, split further by some values
//
// OWNER is a:ACCOUNT, ip:ADDRESS, v:DIGEST or all:RULE. A client's text appears
// only as a digest, so it can neither forge a name nor lengthen one.

var (
	ownerEscaper   = strings.NewReplacer("%", "%25", "{", "%7B", "}", "%7D")
	ownerUnescaper = strings.NewReplacer("%25", "%", "%7B", "{", "%7D", "}")
)

func isEscaped(c byte) bool { return c == '%' || c == '{' || c == '}' }

// parseRecordName reads the name of an account's or an address's record.
func parseRecordName(name string) (s Subject, rule string, ok bool) {
	_, name, _ = strings.Cut(name, "{")
	owner, rule, _ := strings.Cut(name, "}")
	switch kind, value, _ := strings.Cut(owner, ":"); kind {
	case "a":
		s.Account = ownerUnescaper.Replace(value)
	case "ip":
		s.Address = value
	}
	return s, strings.TrimPrefix(rule, ":"), s != Subject{}
}

// callerKey names the caller's record under a rule, or under the plan for "".
// It fails for an anonymous caller whose address is unknown.
func (e *evaluation) callerKey(rule string) (store.Key, bool) {
	if account := e.decision.Account; account != "" {
		if slices.ContainsFunc([]byte(account), isEscaped) {
			account = ownerEscaper.Replace(account)
		}
		return store.Key{Name: e.recordName("a:", account, rule), Class: store.Pinned}, true
	}
	return e.addressKey(rule)
}

func (e *evaluation) addressKey(rule string) (store.Key, bool) {
	address := e.decision.Address
	return store.Key{Name: e.recordName("ip:", Network(address, &e.policy.Identity), rule)}, address.IsValid()
}

// Network is the text under which an address is counted: itself for IPv4, and
// its prefix for IPv6.
func Network(address netip.Addr, id *plans.Identity) string {
	if !address.Is6() {
		return address.String()
	}
	return netip.PrefixFrom(address, id.IPv6Prefix).Masked().String()
}

func (e *evaluation) recordName(kind, owner, rule string) string {
	if rule == "" {
		return e.policy.Namespace + ":{" + kind + owner + "}"
	}
	return e.policy.Namespace + ":{" + kind + owner + "}:" + strings.ToLower(rule)
}

// findBucket names the records of a rule's charge. It fails if that takes an
// address which is unknown.
func (e *evaluation) findBucket(c *candidate, charge *store.Charge) bool {
	name, by := c.rule.Name, c.rule.By
	if by[0].Kind == plans.ByAll {
		charge.Record = store.Key{Name: e.recordName("all:", strings.ToLower(name), ""), Class: store.Pinned}
		return true
	}
	ownerKey := e.callerKey
	if by[0].Kind == plans.ByAddress {
		ownerKey = e.addressKey
	}
	owner, known := ownerKey(name)
	// The items are sorted, so one that names the owner comes first.
	if charge.Own = by[0].Kind <= plans.ByKey; by[0].Kind <= plans.ByAddress {
		by = by[1:]
	}
	var values []byte
	picked := false
	for _, item := range by {
		value, tag := e.byValue(c, item), byte('=')
		if value == "" {
			caller, callerKnown := e.callerKey("")
			value, tag, charge.Own, known = caller.Name, '?', true, known && callerKnown
		}
		picked = picked || item.Kind != plans.ByKey && item.Kind != plans.ByRoute
		values = appendSized(append(appendSized(append(values, byte(item.Kind)), item.Argument), tag), value)
	}
	switch charge.Record = owner; {
	case len(values) == 0:
	case !charge.Own:
		charge.Record = store.Key{Name: e.recordName("v:", digest(values), name), Class: store.Pinned}
		if picked {
			charge.Record.Class = store.ByAnyone
		}
	default:
		if charge.Record.Name += ":" + digest(values); picked && owner.Class == store.Pinned {
			charge.Record.Class = store.ByAccount
		}
	}
	if charge.Terms.Punishes() && known {
		charge.Offender = owner
	}
	return known || !charge.Own
}

// byValue is "" where the value is missing, or servers would disagree on it.
func (e *evaluation) byValue(c *candidate, by plans.By) (value string) {
	r, d := e.request, &e.decision
	if e.direct != nil && by.Kind != plans.ByAddress {
		return e.direct.Identity
	}
	switch by.Kind {
	case plans.ByAddress:
		if d.Address.IsValid() {
			value = Network(d.Address, &e.policy.Identity)
		}
	case plans.ByKey:
		value = d.KeyID
	case plans.ByMethod:
		if value = strings.ToUpper(r.Method); value == "HEAD" {
			value = "GET"
		}
	case plans.ByRoute:
		value = c.hit.Pattern.String()
	case plans.ByHeader:
		value, _ = r.Header(by.Argument)
	case plans.ByQuery:
		if values := r.query()[by.Argument]; len(values) == 1 {
			value = values[0]
		}
	case plans.ByPath:
		value = c.hit.Pattern.Parameter(by.Argument, c.hit.Reading)
	case plans.ByClaim, plans.ByMetadata:
		value, _ = attribute(r.Attributes, by.Fact)
	case plans.ByCEL:
		for in := range e.inputs(by.Expr) {
			value, _ = by.Expr.Text(in) // After a failure it is "".
			break
		}
	}
	return value
}

func appendSized(b []byte, text string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(text))), text...)
}

func digest(values []byte) string {
	sum := sha256.Sum256(values)
	return base64.RawURLEncoding.EncodeToString(sum[:18])
}
