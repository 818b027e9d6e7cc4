package message

import (
	"maps"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/plangate/plangate/plans/parsed"
)

// Declaration lists the facts that a sender supplies whenever a request has
// them. It tells a header that the client left out from one that Envoy does not
// forward. A nil Declaration declares nothing.
type Declaration struct {
	// all declares every fact of a request, besides those in facts.
	all   bool
	facts map[parsed.Fact]bool
	// numbers are by their prefix.
	numbers map[string]int64
	// trust names the settings by which Envoy finds the client, or is "".
	trust string
}

// DeclaresAll is the declaration of a sender that supplies whatever a policy
// reads, settles its tickets, and adds nothing to x-forwarded-for.
var DeclaresAll = &Declaration{all: true}

// Has reports whether a fact is declared.
func (d *Declaration) Has(fact parsed.Fact) bool {
	if d == nil {
		return false
	}
	describesSender := fact == parsed.FactAppends || fact == parsed.FactUnixPeer || fact == parsed.FactFollows
	return d.all && !describesSender || d.facts[fact]
}

// Number returns N from a word that is a prefix and then N, or 0. The prefix ends in a dot.
func (d *Declaration) Number(prefix string) int64 {
	if d == nil {
		return 0
	}
	return d.numbers[prefix]
}

// maxCachedDeclarations is far more than the Envoy configs that call one replica.
const maxCachedDeclarations = 256

// declarations caches by text. The map is replaced and never changed, so reading takes no lock.
var declarations atomic.Pointer[map[string]*Declaration]

// ParseDeclaration reads the words of an Envoy config's plangate_supplies. Envoy
// sends the same text with every request, so each text is parsed only once.
func ParseDeclaration(text string) *Declaration {
	if text == "" {
		return nil
	}
	var cached map[string]*Declaration
	if current := declarations.Load(); current != nil {
		cached = *current
	}
	if d := cached[text]; d != nil {
		return d
	}

	text = strings.Clone(text) // It may share the memory of a whole request.
	d := parseDeclaration(text)
	updated := map[string]*Declaration{text: d}
	if len(cached) < maxCachedDeclarations {
		maps.Copy(updated, cached)
	}
	declarations.Store(&updated)
	return d
}

func parseDeclaration(text string) *Declaration {
	if text == "*" {
		return DeclaresAll
	}
	d := &Declaration{facts: map[parsed.Fact]bool{}, numbers: map[string]int64{}}
	for word := range strings.FieldsSeq(text) {
		d.facts[parsed.Fact(word)] = true
		if trust, ok := strings.CutPrefix(word, parsed.TrustPrefix); ok {
			d.trust = trust
		}
		name, digits, _ := strings.Cut(word, ".")
		number, err := strconv.ParseInt(digits, 10, 64)
		if err == nil && number > 0 {
			d.numbers[name+"."] = number
		}
	}
	return d
}
