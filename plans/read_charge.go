package plans

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/plangate/plangate/internal/expr"
	"github.com/plangate/plangate/internal/yamlread"
	"github.com/plangate/plangate/store"
)

var (
	statusPattern   = regexp.MustCompile(`^!?[1-5](\d\d|xx)$`)
	jsonPathPattern = regexp.MustCompile(`^[A-Za-z_][\w-]*(\.[A-Za-z_][\w-]*)*$`)
)

// readCharge returns what a request is charged at once, and how the response
// then decides, if it does.
func readCharge(v yamlread.Value) (Amount, *Report) {
	if !v.IsMap() || isCELMap(v) {
		return readAmount(v), nil
	}
	f := v.Fields("status", "response_header", "response_json", "reserve")
	header, json := f.Get("response_header"), f.Get("response_json")
	if header.Present() && json.Present() {
		v.Errorf("a charge reads response_header or response_json, not both")
	} else if !header.Present() && !json.Present() && !f.Get("status").Present() && !f.Misspelt {
		v.Errorf("a charge written as a map needs status, response_header or response_json")
	}
	sources := slices.Concat(readEach(header, parseResponseHeader), readEach(json, parseResponseJSON))
	slices.Sort(sources)
	return readAmount(f.Get("reserve")), &Report{Statuses: readStatuses(f.Get("status")), Sources: slices.Compact(sources)}
}

func isCELMap(v yamlread.Value) bool {
	return v.IsMap() && slices.ContainsFunc(v.Pairs(), func(p yamlread.Pair) bool { return strings.EqualFold(p.Name.Raw(), "cel") })
}

// readAmount reads a number or cel:EXPR. An absent one is 1.
func readAmount(v yamlread.Value) Amount {
	text, ok := readTagged(v)
	if !ok {
		return Amount{Number: 1}
	}
	source, isCEL := cutCEL(text)
	if !isCEL {
		return Amount{Number: v.Int(0, store.MaxCount, 1)}
	}
	e, err := compile(source, v, expr.Amount)
	v.Check(err)
	return Amount{Expr: e}
}

func readStatuses(v yamlread.Value) []string {
	return readEach(v, func(text string) (string, error) {
		if text = strings.ToLower(text); !statusPattern.MatchString(text) {
			return "", errors.New(`a status is like 401, 5xx or "!304"`)
		}
		return text, nil
	})
}

func parseResponseHeader(name string) (Fact, error) {
	return ResponseHeader.Fact(strings.ToLower(name)), checkHeaderName(name)
}

func parseResponseJSON(path string) (Fact, error) {
	if path = strings.TrimPrefix(path, "$."); !jsonPathPattern.MatchString(path) {
		return "", errors.New("write field names with dots between, such as usage.total_tokens; lists cannot be indexed")
	}
	return ResponseJSON.Fact(path), nil
}
