package plans

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/plangate/plangate/internal/expr"
	"github.com/plangate/plangate/internal/pathmatch"
	"github.com/plangate/plangate/internal/yamlread"
	"github.com/plangate/plangate/plans/parsed"
)

var metadataPattern = regexp.MustCompile(`^[\w./-]+:[\w./-]+$`)

// readBy sorts the items, so that reordering them in the file keeps the counters.
func readBy(v yamlread.Value, paths []*pathmatch.Pattern) []parsed.By {
	var list []parsed.By
	for _, item := range v.Some() {
		text, ok := readKindAndArgument(item)
		if !ok {
			continue
		}
		by, err := parseBy(text, item, paths)
		if err != nil {
			item.Errorf("by %s: %v", cmp.Or(item.Raw(), "this"), err)
			continue
		}
		list = append(list, by)
	}
	if len(list) == 0 {
		return []parsed.By{{Kind: parsed.ByCaller}}
	}
	slices.SortFunc(list, compareBy)
	list = slices.CompactFunc(list, func(a, b parsed.By) bool { return compareBy(a, b) == 0 })
	if len(list) > 1 && slices.ContainsFunc(list, func(by parsed.By) bool { return by.Kind == parsed.ByAll }) {
		v.Errorf("by: all is one counter for everyone, so it cannot be combined")
	}
	return list
}

func compareBy(a, b parsed.By) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Argument, b.Argument))
}

// readKindAndArgument reads KIND:ARGUMENT. With a space after the colon, YAML makes that a map.
func readKindAndArgument(v yamlread.Value) (string, bool) {
	if !v.IsMap() {
		return v.Text()
	}
	pairs := v.Pairs()
	if len(pairs) != 1 {
		v.Errorf("expected one KIND:ARGUMENT here; several go in a list")
		return "", false
	}
	argument, ok := pairs[0].Value.Text()
	return pairs[0].Name.Raw() + ":" + argument, ok
}

func parseBy(text string, typed yamlread.Value, paths []*pathmatch.Pattern) (parsed.By, error) {
	kind, argument, _ := strings.Cut(text, ":")
	by := parsed.By{
		Kind:     parsed.ByKind(slices.Index(parsed.ByNames, strings.ToLower(strings.TrimSpace(kind)))),
		Argument: strings.TrimSpace(argument),
	}
	switch {
	case by.Kind < 0:
		return by, errors.New(yamlread.Suggest(kind, parsed.ByNames))
	case by.Kind < parsed.ByHeader && by.Argument != "":
		return by, fmt.Errorf("%s takes nothing after it", kind)
	case by.Kind >= parsed.ByHeader && by.Argument == "":
		return by, fmt.Errorf("write %s:NAME", kind)
	}
	var err error
	switch by.Kind {
	case parsed.ByRoute:
		if len(paths) == 0 {
			err = errors.New("the rule has no match.path")
		}
	case parsed.ByHeader:
		by.Argument, err = parseRequestHeader(by.Argument)
		by.Fact = parsed.Header.Fact(by.Argument)
	case parsed.ByPath:
		by.Argument = strings.ToLower(by.Argument)
		if !slices.ContainsFunc(paths, func(p *pathmatch.Pattern) bool { return p.HasParameter(by.Argument) }) {
			err = fmt.Errorf("no path of the rule has {%s}", by.Argument)
		}
	case parsed.ByClaim:
		by.Fact, err = parseClaim(by.Argument)
	case parsed.ByMetadata:
		by.Fact = parsed.Metadata.Fact(by.Argument)
		if !metadataPattern.MatchString(by.Argument) {
			err = errors.New("write metadata:NAMESPACE:KEY")
		}
	case parsed.ByCEL:
		by.Expr, err = compileCEL(by.Argument, typed, expr.Text)
	case parsed.ByBody:
		by.Argument, err = parseJSONPath(by.Argument)
	}
	return by, err
}
