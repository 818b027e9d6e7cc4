package plans

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/plangate/plangate/internal/yamlread"
	"github.com/plangate/plangate/store"
)

// maxAccount is the longest account name, in bytes. It is sent in a header and a Redis key.
const maxAccount = 200

const maxKey = 1024

// ErrMalformedKey says what IsWellFormedKey wants.
var ErrMalformedKey = fmt.Errorf("a key is up to %d characters of printable ASCII, with no spaces or commas", maxKey)

// declarePlans names the plans, and returns the body of each for readPlan.
func (l *loader) declarePlans(v yamlread.Value) []yamlread.Value {
	var bodies []yamlread.Value
	for _, pair := range v.Pairs() {
		name, _ := readName(pair.Name)
		plan := &Plan{Name: name}
		l.policy.plans.add(name, plan)
		l.policy.Plans, bodies = append(l.policy.Plans, plan), append(bodies, pair.Value)
	}
	return bodies
}

func (l *loader) readPlan(plan *Plan, v yamlread.Value) {
	before := l.file.Count()
	f := v.Fields("limits", "concurrent", "lease", "unlimited", "rules", "charge", "ban", "backoff")
	plan.Terms = l.readTerms(plan.Name, f, false)
	plan.BanOnly = &store.Terms{Ban: plan.Terms.Ban}
	if v := f.Get("charge"); v.Present() {
		charge := v.Fields("status")
		require(v, charge, "a plan's charge", "status")
		plan.Report = &Report{Statuses: readStatuses(charge.Get("status"))}
	}
	plan.RuleTerms = map[*Rule]*store.Terms{}
	for _, pair := range f.Get("rules").Pairs() {
		if rule := l.policy.limitedRule(pair.Name); rule != nil {
			terms := *rule.Terms
			terms.Limits = nil
			if !strings.EqualFold(pair.Value.Raw(), "unlimited") {
				pair.Value.Some()
				terms.Limits = finishLimits(rule.Name, readLimits(pair.Value, rule.Shadow))
			}
			plan.RuleTerms[rule] = &terms
		}
	}
	limited, unlimited := len(plan.Terms.Limits) > 0 || plan.Terms.Concurrent > 0, f.Get("unlimited").Bool()
	if limited && unlimited {
		v.Errorf("plan %s is unlimited, yet has limits", plan.Name)
	} else if !limited && !unlimited && l.file.Count() == before {
		v.Errorf("plan %s has no limits; give it some, or say unlimited: true", plan.Name)
	}
}

func (l *loader) readKeys(v yamlread.Value) {
	sources := v.SecretFields("static", "lookup", "jwt")
	l.policy.Lookup, l.policy.JWT = readLookup(sources.Get("lookup")), readJWT(sources.Get("jwt"), l.name)
	items := sources.Get("static").List()
	lines := make(map[[sha256.Size]byte]int, len(items))
	l.policy.Keys = make([]StaticKey, 0, len(items))
	for _, item := range items {
		f := item.SecretFields("key", "sha256", "plan", "account", "limits", "rules", "renews", "expires")
		require(item, f, "a key", "plan")
		key := StaticKey{Account: readAccount(f.Get("account")), Plan: l.readKeyPlan(f), Expires: readTime(f.Get("expires"))}
		var ok bool
		if key.Digest, ok = readDigest(item, f); !ok {
			continue
		}
		if first, repeated := lines[key.Digest]; repeated {
			item.Errorf("this key is listed twice; it is also on line %d", first)
		}
		lines[key.Digest], l.policy.Keys = item.Line(), append(l.policy.Keys, key)
	}
}

func (l *loader) readKeyPlan(f yamlread.Fields) *Plan {
	plan, renews := l.policy.plans.find(f.Get("plan")), AnniversaryOf(readTime(f.Get("renews")))
	if plan == nil {
		return nil
	}
	return l.policy.renewing(l.policy.withOverrides(plan, f.Get("limits"), f.Get("rules").Pairs()), renews)
}

// readDigest never repeats the value in a message.
func readDigest(item yamlread.Value, f yamlread.Fields) (digest [sha256.Size]byte, ok bool) {
	key, hashed := f.Get("key"), f.Get("sha256")
	if key.Present() == hashed.Present() {
		if !f.Misspelt {
			item.Errorf("a key needs either the field key or the field sha256")
		}
		return digest, false
	}
	if text, ok := key.Text(); ok {
		if !IsWellFormedKey(text) {
			key.Errorf("%v", ErrMalformedKey)
		}
		return sha256.Sum256([]byte(text)), true
	}
	text, ok := hashed.Text()
	decoded, err := hex.DecodeString(text)
	if ok && (err != nil || len(decoded) != sha256.Size) {
		hashed.Errorf("sha256 must be 64 hexadecimal digits")
		return digest, false
	}
	copy(digest[:], decoded)
	return digest, ok
}

// IsWellFormedKey reports whether some text could be a key.
func IsWellFormedKey(key string) bool {
	return key != "" && len(key) <= maxKey && !strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' || r == ',' })
}

// CheckAccount says why some text cannot name an account.
func CheckAccount(account string) error {
	if len(account) > maxAccount || !utf8.ValidString(account) || strings.ContainsFunc(account, unicode.IsControl) {
		return fmt.Errorf("an account is UTF-8 text of at most %d bytes, with no control characters", maxAccount)
	}
	return nil
}

func readAccount(v yamlread.Value) string {
	account, _ := v.Text()
	if err := CheckAccount(account); err != nil {
		v.Errorf("%v", err)
	}
	return account
}
