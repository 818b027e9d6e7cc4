package expr

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func compile(t testing.TB, source string, result Result) *Expr {
	t.Helper()
	e, err := Compile(source, result)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func parameters(n int) map[string][]string {
	query := map[string][]string{}
	for i := range n {
		query["p"+strconv.Itoa(i)] = []string{"1"}
	}
	return query
}

const everyParameter = "query.all(name, query[name] != '')"

func TestALoopOverTheQueryAllocatesInProportion(t *testing.T) {
	e := compile(t, everyParameter, Condition)
	allocations := func(n int) float64 {
		query := parameters(n)
		return testing.AllocsPerRun(1, func() {
			holds, err := e.Holds(&Input{Query: query})
			if !holds || err != nil {
				t.Errorf("with %d parameters: %v, %v", n, holds, err)
			}
		})
	}
	if few, many := allocations(100), allocations(1000); many > 12*few {
		t.Errorf("100 parameters take %.0f allocations, and 1,000 take %.0f", few, many)
	}
}

func TestTheCostLimitHoldsOverAllReadingsOfAPath(t *testing.T) {
	costly := compile(t, "path != '' && "+everyParameter, Condition)
	in := &Input{Query: parameters(1000)}
	failures := 0
	for i := range 30 {
		in.Path = "/" + strconv.Itoa(i)
		_, err := costly.Holds(in)
		if err != nil {
			failures++
		}
	}
	if failures != 28 {
		t.Errorf("%d of 30 readings failed, want 28", failures)
	}
	holds, err := compile(t, "path != ''", Condition).Holds(in)
	if !holds || err != nil {
		t.Errorf("the next expression gives %v, %v", holds, err)
	}
}

func TestARegularExpressionFailsOnALongText(t *testing.T) {
	for _, source := range []string{"path.matches('a$')", "matches(path, 'a$')"} {
		e := compile(t, source, Condition)
		holds, err := e.Holds(&Input{Path: strings.Repeat("a", maxRegexInput)})
		if !holds || err != nil {
			t.Errorf("%s at the limit: %v, %v", source, holds, err)
		}
		_, err = e.Holds(&Input{Path: strings.Repeat("a", maxRegexInput+1)})
		if err == nil {
			t.Errorf("%s ran past the limit", source)
		}
	}
}

func TestReadingTheBody(t *testing.T) {
	fields := map[string]string{
		"model": `"lar\u0067e"`, "n": "3", "heat": "0.5", "options.size": "512", "options": `{"size": 512}`,
		"tags": `["a", "b"]`, "huge": "[" + strings.Repeat(" ", maxBodyValue) + "]",
	}
	in := &Input{Body: func(path string) string { return fields[path] }}
	for _, c := range []struct{ source, paths, want string }{
		{"body.model", "model", "large"},
		{"body.n * 2", "n", "6"},
		{"body.heat < 1", "heat", "true"},
		{"body['options'].size + body.n", "n options.size", "515"},
		{"has(body.options) && body.options.size == 512", "options options.size", "true"},
		{"body.?max_tokens.orValue(16)", "max_tokens", "16"},
		{"body.?a.?b.orValue('none')", "a.b", "none"},
		{"'n' in body && !has(body.m)", "m n", "true"},
		{"'b' in body.tags && body.tags[0] == 'a'", "tags tags", "true"},
		{"body.missing", "missing", "failed"},
		{"body.tags", "tags", "failed"},
		{"size(body.huge)", "huge", "failed"},
	} {
		e := compile(t, c.source, Text)
		got, err := e.Text(in)
		if err != nil {
			got = "failed"
		}
		if paths := strings.Join(slices.Sorted(slices.Values(e.Body)), " "); got != c.want || paths != c.paths {
			t.Errorf("%s reads %q and gives %s; want %q and %s", c.source, paths, got, c.paths, c.want)
		}
	}
	amount, err := compile(t, "body.model", Amount).Amount(in, 10)
	if err == nil {
		t.Errorf("a word was charged as %d", amount)
	}
	_, err = compile(t, "body.n", Condition).Holds(in)
	if err == nil {
		t.Error("a number was taken for a condition")
	}
	for _, source := range []string{"size(body)", "body[path]", "body['a.b']"} {
		_, err := Compile(source, Text)
		if err == nil {
			t.Errorf("%s compiles", source)
		}
	}
}

// BenchmarkCostliestInputs runs expressions on the slowest input that a request can give them.
func BenchmarkCostliestInputs(b *testing.B) {
	query := parameters(1000)
	headers := map[string]string{"list": strings.Repeat("a,", 4000), "text": strings.Repeat("/v1", maxRegexInput/3)}
	for i, source := range []string{
		everyParameter,
		"query.all(a, query.all(b, a != '' && b != ''))",
		"headers.list.split(',').all(item, item != 'x')",
		"headers.text.matches('/v[0-9]+/.*(export|zip)$')",
	} {
		e := compile(b, source, Condition)
		b.Run(fmt.Sprint(i), func(b *testing.B) {
			for b.Loop() {
				_, _ = e.Holds(&Input{Query: query, Headers: headers})
			}
		})
	}
}
