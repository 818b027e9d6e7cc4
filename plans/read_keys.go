package plans

import (
	"crypto/sha256"
	"encoding/hex"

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
	f := v.SecretFields("key", "sha256", "plan", "account", "limits", "rules", "renews", "expires")
	require(v, f, "a key", "plan")
	key := parsed.StaticKey{
		Account: readAccount(f.Get("account")),
		Plan:    l.policy.plans.find(f.Get("plan")),
		Expires: readTime(f.Get("expires")),
	}
	renews := parsed.AnniversaryOf(readTime(f.Get("renews")))
	limits := f.Get("limits")
	rules := f.Get("rules")
	if key.Plan != nil && (limits.Present() || rules.Present() || f.Get("renews").Present()) {
		key.Plan, key.Own = l.overrideForKey(key.Plan, limits, rules, renews)
	}
	var ok bool
	key.Digest, ok = readDigest(v, f)
	return key, ok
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
