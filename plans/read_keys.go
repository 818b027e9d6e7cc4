package plans

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"github.com/plangate/plangate/internal/keytext"
	"github.com/plangate/plangate/internal/yamlread"
	"github.com/plangate/plangate/plans/parsed"
)

// digest is the SHA-256 of an API key.
type digest = [sha256.Size]byte

func (l *loader) readKeys(v yamlread.Value) {
	f := v.SecretFields("static", "lookup", "jwt")
	l.policy.Lookup = readLookup(f.Get("lookup"))
	l.policy.JWT = readJWT(f.Get("jwt"), l.fileName)

	lines := map[digest]int{}
	for _, item := range f.Get("static").List() {
		key, ok := l.readStaticKey(item)
		if !ok {
			continue
		}
		if first, repeated := lines[key.Digest]; repeated {
			item.Errorf("this key is listed twice; it is also on line %d", first)
		}
		lines[key.Digest] = item.Line()
		l.policy.Keys = append(l.policy.Keys, key)
	}
}

// readStaticKey returns false if the item gives no key.
func (l *loader) readStaticKey(v yamlread.Value) (parsed.StaticKey, bool) {
	f := v.SecretFields("key", "sha256", "plan", "account", "limits", "rules", "cap", "allow", "renews", "expires")
	require(v, f, "a key", "plan")
	key := parsed.StaticKey{
		Account: readAccount(f.Get("account")),
		Plan:    l.policy.plans.find(f.Get("plan")),
		Expires: readTime(f.Get("expires")),
	}
	isPresent := func(name string) bool { return f.Get(name).Present() }
	if slices.ContainsFunc([]string{"limits", "rules", "cap", "allow", "renews"}, isPresent) {
		// Without a plan, the rest is still read for its problems.
		key.Plan, key.Own = l.overrideForKey(cmp.Or(key.Plan, l.policy.unlimited), f)
	}
	var ok bool
	key.Digest, ok = readDigest(v, f)
	return key, ok
}

// overridden is a plan with some overrides.
type overridden struct {
	plan *parsed.Plan
	own  *parsed.Overrides
}

// overrideKey identifies the static keys that can share an overridden plan.
type overrideKey struct {
	plan *parsed.Plan
	own  parsed.Overrides
}

// overrideForKey is OverrideForKey for a static key, whose problems have lines in the
// policy. Keys that change the same plan in the same way share the result.
func (l *loader) overrideForKey(plan *parsed.Plan, f yamlread.Fields) (*parsed.Plan, *parsed.Overrides) {
	renews := parsed.AnniversaryOf(readTime(f.Get("renews")))
	problemsBefore := l.file.Count()
	text := func(name string) string {
		if len(f.Get(name).List()) == 0 {
			return ""
		}
		return f.Get(name).JSON()
	}
	key := overrideKey{plan: plan, own: parsed.Overrides{
		Limits: text("limits"), Rules: text("rules"), Cap: text("cap"), Allow: text("allow"), Renews: renews,
	}}
	if known, ok := l.overridden[key]; ok {
		return known.plan, known.own
	}
	if l.file.Count() > problemsBefore {
		return plan, nil
	}

	own := overrider{policy: l.policy, level: parsed.OfKey}
	if f.Get("limits").Present() {
		plan = own.withLimits(plan, f.Get("limits"))
	}
	for _, pair := range f.Get("rules").Pairs() {
		rule := l.policy.findLimitedRule(pair.Name)
		if rule != nil {
			plan = own.withRuleLimits(plan, rule, pair.Value)
		}
	}
	if key.own.Cap != "" {
		plan = own.withCap(plan, f.Get("cap"))
		l.policy.checkCapCounts(f.Get("cap"), plan.KeyCap)
	}
	if key.own.Allow != "" {
		plan = own.withAllow(plan, f.Get("allow"))
		l.noteAllow(plan.KeyAllow)
	}
	result := overridden{plan: l.policy.renewing(plan, renews), own: new(key.own)}
	l.overridden[key] = result
	return result.plan, result.own
}

// readDigest never repeats the value in a message.
func readDigest(item yamlread.Value, f yamlread.Fields) (digest, bool) {
	key := f.Get("key")
	hashed := f.Get("sha256")
	if key.Present() == hashed.Present() {
		if !f.Misspelt {
			item.Errorf("a key needs either the field key or the field sha256")
		}
		return digest{}, false
	}
	if key.Present() {
		text, ok := key.Text()
		if ok && !keytext.IsWellFormed(text) {
			key.Errorf("%v", keytext.ErrMalformed)
		}
		return sha256.Sum256([]byte(text)), ok
	}
	text, ok := hashed.Text()
	if !ok {
		return digest{}, false
	}
	decoded, err := hex.DecodeString(text)
	if err != nil || len(decoded) != sha256.Size {
		hashed.Errorf("sha256 must be 64 hexadecimal digits")
		return digest{}, false
	}
	return digest(decoded), true
}
