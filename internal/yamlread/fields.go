package yamlread

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// maxDepth ends aliases that hold themselves.
const maxDepth = 16

// Pair is one entry of a map.
type Pair struct{ Name, Value Value }

// Pairs returns a map's entries, with those merged in by "<<". Names that
// differ only in letter case count as repeated.
func (v Value) Pairs() []Pair { return v.pairs(0) }

func (v Value) pairs(depth int) []Pair {
	if v.isNull() {
		return nil
	}
	if !v.IsMap() || depth > maxDepth {
		v.Errorf("expected fields here, such as name: value (with a space after the colon)")
		return nil
	}
	var merged []Pair
	pairs := make([]Pair, 0, len(v.node.Content)/2)
	// lines has the line of each name so far.
	lines := map[string]int{}
	for i := 0; i+1 < len(v.node.Content); i += 2 {
		pair := Pair{Name: v.file.value(v.node.Content[i]), Value: v.file.value(v.node.Content[i+1])}
		name := fold(pair.Name.Raw())
		if first, repeated := lines[name]; repeated {
			pair.Name.Errorf("this name is already on line %d", first)
			continue
		}
		lines[name] = pair.Name.Line()
		if name != "<<" {
			pairs = append(pairs, pair)
			continue
		}
		for _, source := range pair.Value.List() {
			merged = append(merged, source.pairs(depth+1)...)
		}
	}
	// The map's own entries win over merged ones.
	for _, pair := range merged {
		name := fold(pair.Name.Raw())
		if _, taken := lines[name]; !taken {
			pairs = append(pairs, pair)
			lines[name] = pair.Name.Line()
		}
	}
	return pairs
}

func fold(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

// Fields is a map whose names are known.
type Fields struct {
	names  []string
	values []Value
	// Misspelt says that a name was unknown, so a missing field needs no report of its own.
	Misspelt bool
}

// Get returns a field, which may be absent.
func (f Fields) Get(name string) Value { return f.values[slices.Index(f.names, name)] }

// Fields reads a map, and reports each name that is not among the known.
func (v Value) Fields(known ...string) Fields { return v.fields(known, false) }

// SecretFields is Fields for a map where an unknown name may be a misplaced
// secret. It repeats a name only if that is close to a known one.
func (v Value) SecretFields(known ...string) Fields { return v.fields(known, true) }

func (v Value) fields(known []string, secret bool) Fields {
	f := Fields{names: known, values: make([]Value, len(known)), Misspelt: !v.isNull() && !v.IsMap()}
	for _, pair := range v.Pairs() {
		name := fold(pair.Name.Raw())
		if i := slices.Index(known, strings.ReplaceAll(name, "-", "_")); i >= 0 {
			if f.values[i].Present() {
				pair.Name.Errorf("%s is given twice", known[i])
			}
			f.values[i] = pair.Value
			continue
		}
		f.Misspelt = true
		if secret && nearest(name, known) == "" {
			pair.Name.Errorf("unknown field; expected one of %s", strings.Join(known, ", "))
		} else {
			pair.Name.Errorf("unknown field %q; %s", pair.Name.Raw(), Suggest(name, known))
		}
	}
	return f
}

// Suggest names the known name that was probably meant, or else lists them.
func Suggest(name string, known []string) string {
	near := nearest(name, known)
	switch {
	case near != "":
		return fmt.Sprintf("did you mean %q?", near)
	case len(known) == 0:
		return "there are none"
	case len(known) > 20:
		return "expected one of " + strings.Join(known[:20], ", ") + ", …"
	}
	return "expected one of " + strings.Join(known, ", ")
}

// nearest returns the known name that is the fewest edits away, up to two; or else "".
func nearest(name string, known []string) string {
	best := ""
	bestDistance := 3
	for _, candidate := range known {
		// The lengths alone rule out most names, and keep a long one cheap.
		if gap := len(name) - len(candidate); max(gap, -gap) >= bestDistance {
			continue
		}
		distance := levenshtein.ComputeDistance(fold(name), fold(candidate))
		if distance < min(bestDistance, len(candidate)) {
			best = candidate
			bestDistance = distance
		}
	}
	return best
}
