package plans

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/plangate/plangate/internal/expr"
	"github.com/plangate/plangate/internal/yamlread"
	"github.com/plangate/plangate/meter"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// readCharge sets the rule's Charge, Report, Unmetered and Money.
func (l *loader) readCharge(rule *parsed.Rule, v yamlread.Value) {
	if !v.IsMap() || isCELMap(v) {
		rule.Money = isDecimal(v)
		rule.Charge = readAmount(v, rule.Money)
		return
	}
	f := v.Fields("status", "response_header", "response_json", "llm", "ask_usage", "unmetered", "reserve")
	checkChargeSource(v, f)
	reserve := f.Get("reserve")
	report := &parsed.Report{
		Statuses: readEach(f.Get("status"), parseStatus),
		Sources: sortedSet(slices.Concat(
			readEach(f.Get("response_header"), parseResponseHeader),
			readEach(f.Get("response_json"), parseResponseJSON),
		)),
		LLM:            readChoice(f.Get("llm"), "", parsed.InputTokens, parsed.OutputTokens, parsed.TotalTokens, parsed.LLMCost),
		ReserveWritten: reserve.Present(),
	}
	rule.Unmetered = readUnmetered(f.Get("unmetered"))
	if f.Get("llm").Present() {
		report.AskUsage = readFlag(f.Get("ask_usage"), l.askUsage)
	} else {
		f.Get("ask_usage").Errorf("ask_usage needs llm")
		f.Get("unmetered").Errorf("unmetered needs llm")
	}
	if report.LLM == parsed.LLMCost && len(l.policy.Prices.Entries()) == 0 {
		f.Get("llm").Errorf("llm: cost needs prices at the top of the policy")
	}
	// Where the response gives no amount, the reserve is the price of a request.
	hasFixedPrice := report.LLM == "" && len(report.Sources) == 0 && isDecimal(reserve)
	rule.Money = report.LLM == parsed.LLMCost || hasFixedPrice
	rule.Charge = readAmount(reserve, rule.Money)
	rule.Report = report
}

func readUnmetered(v yamlread.Value) []meter.Work {
	var all []meter.Work
	for _, item := range v.List() {
		all = append(all, readChoice(item, meter.Metered, meter.Unmetered...))
	}
	return sortedSet(all)
}

// checkChargeSource wants at most one source for the amount, and a status if there is none.
func checkChargeSource(v yamlread.Value, f yamlread.Fields) {
	var sources []string
	for _, name := range []string{"response_header", "response_json", "llm"} {
		if f.Get(name).Present() {
			sources = append(sources, name)
		}
	}
	if len(sources) > 1 {
		v.Errorf("a charge reads %s or %s, not both", sources[0], sources[1])
	}
	if len(sources) == 0 && !f.Get("status").Present() && !f.Misspelt {
		v.Errorf("a charge written as a map needs status, response_header, response_json or llm")
	}
}

func isCELMap(v yamlread.Value) bool {
	return slices.ContainsFunc(v.Pairs(), func(p yamlread.Pair) bool { return strings.EqualFold(p.Name.Raw(), "cel") })
}

var decimalPattern = regexp.MustCompile(`^\s*[0-9_]*\.[0-9]*\s*$`)

// isDecimal reports whether a number is written with a point, which makes it money.
func isDecimal(v yamlread.Value) bool { return decimalPattern.MatchString(v.Expanded()) }

// readAmount reads a number or cel:EXPR. An absent one is 1.
func readAmount(v yamlread.Value, isMoney bool) parsed.Amount {
	text, ok := readKindAndArgument(v)
	if !ok {
		return parsed.Amount{Number: 1}
	}
	source, isCEL := cutCEL(text)
	if !isCEL {
		return parsed.Amount{Number: readCount(v, isMoney, 0, 1)}
	}
	result := expr.Amount
	if isMoney {
		result = expr.Money
	}
	e, err := compileCEL(source, v, result)
	v.Check(err)
	return parsed.Amount{Expr: e}
}

// readCount reads a whole number or money, of at least lowest, or else returns the fallback.
func readCount(v yamlread.Value, isMoney bool, lowest, fallback int64) int64 {
	if !isMoney {
		return v.Int(lowest, store.MaxCount, fallback)
	}
	amount := readMoney(v, -1)
	if amount < 0 {
		return fallback
	}
	if amount < lowest {
		v.Errorf("%q: expected an amount above 0", v.Raw())
	}
	return amount
}

var statusPattern = regexp.MustCompile(`^!?[1-5](\d\d|xx)$`)

func parseStatus(text string) (string, error) {
	status := strings.ToLower(text)
	if !statusPattern.MatchString(status) {
		return "", errors.New(`a status is like 401, 5xx or "!304"`)
	}
	return status, nil
}

func parseResponseHeader(text string) (parsed.Fact, error) {
	name, err := parseHeaderName(text)
	return parsed.ResponseHeader.Fact(name), err
}

func parseResponseJSON(text string) (parsed.Fact, error) {
	path, err := parseJSONPath(text)
	return parsed.ResponseJSON.Fact(path), err
}
