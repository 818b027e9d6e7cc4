package priceimport_test

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plangate/plangate/cmd/internal/priceimport"
	"github.com/plangate/plangate/plans"
)

// importFile returns a sample's prices, one a line, and what was left out of them.
func importFile(t *testing.T, name string, options priceimport.Options) (prices, gaps []string) {
	t.Helper()
	table, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	options.Now = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	result, err := priceimport.Read(strings.NewReader("\ufeff"+string(table)), options)
	if err != nil {
		t.Fatal(err)
	}
	policy, err := plans.Parse("policy.yaml", []byte(result.YAML()+
		"anonymous: p\nplans: {p: {limits: 1/s}}\nrules: {name: r, match: {path: /**}, limits: 1.00/day, charge: {llm: cost}}"))
	if err != nil || len(policy.Warnings()) > 0 {
		t.Fatalf("the prices are not a clean policy: %v\n%s", err, result.YAML())
	}
	for _, gap := range slices.Sorted(maps.Keys(result.Gaps)) {
		gaps = append(gaps, gap+": "+strings.Join(result.Gaps[gap], " "))
	}
	return strings.Split(strings.TrimSpace(result.YAML()), "\n  - ")[1:], gaps
}

func expectLines(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestLiteLLMsTable(t *testing.T) {
	const large = `input: 3.00, cached_input: 0.30, cache_write_1h: 6.00, output: 15.00, each: {web_search: 0.02}, ` +
		`above: {tokens: 200000, input: 6.00, cached_input: 0.30, cache_write_1h: 6.00, output: 22.50}, tiers: {priority: 2, us: 1.1}}`
	prices, gaps := importFile(t, "litellm.json", priceimport.Options{})
	expectLines(t, prices,
		`{model: "host/$${HOME}", input: 1.00, audio_input: 1.00, output: 2.00, above: {tokens: 32000, input: 4.00, audio_input: 4.00, output: 2.00}}`,
		`{model: "host/small", from: "2027-02-01T08:00:00Z", input: 0.20, output: 0.40}`,
		`{model: "host/small", input: 0.10, output: 0.40}`,
		`{model: "large", `+large,
		`{model: "large-latest", `+large,
		`{model: "listen", input: 0.00, output: 0.00, each: {audio_second: 0.000030833333}}`)
	expectLines(t, gaps,
		"input_cost_per_token_batches: large large-latest",
		"output_cost_per_pixel: paint",
		"the price of a web search by its context size; the highest applies: large large-latest",
		"the priority tier's own price of cached_input; the tier's factor applies: large large-latest",
		"the whole model, as its main price is left out: paint")

	prices, gaps = importFile(t, "litellm.json", priceimport.Options{Provider: "Host", Models: []string{"SMALL*"}})
	expectLines(t, prices,
		`{model: "small", from: "2027-02-01T08:00:00Z", input: 0.20, output: 0.40}`,
		`{model: "small", input: 0.10, output: 0.40}`)
	expectLines(t, gaps)
}

func TestGenAIPricesTable(t *testing.T) {
	const pro = `input: 15.00, output: 60.00}`
	const large = `input: 3.00, output: 15.00, each: {web_search: 0.01}, above: {tokens: 200000, input: 6.00, output: 15.00}, tiers: {flex: 0.5}}`
	prices, gaps := importFile(t, "genai-prices.json", priceimport.Options{})
	expectLines(t, prices,
		`{model: ["large-pro", "large-pro-20*"], `+pro,
		`{model: "large*", from: "2027-06-01T00:00:00Z", input: 2.00, output: 10.00, tiers: {flex: 0.75}}`,
		`{model: "large*", `+large,
		`{model: "night", input: 0.20, output: 0.80}`,
		`{model: "gpt-image-0", input: 5.00, output: 40.00, image_output: 40.00}`,
		`{model: "odd", input: 1.00, output: 0.00}`)
	expectLines(t, gaps,
		"a second price for the same name; choose whose with --provider: large-1",
		"names that only a regular expression matches: odd",
		"prices by the time of day; the highest applies: night",
		"requests_kcount: odd",
		"the flex tier's own price of input; the tier's factor applies: large",
		"the prices for processing batch: large")

	// The pattern large* would also price large-pro, at a fifth of what that costs.
	prices, _ = importFile(t, "genai-prices.json", priceimport.Options{Models: []string{"large-2"}})
	expectLines(t, prices[1:], `{model: "large-2", `+large)

	prices, _ = importFile(t, "genai-prices.json", priceimport.Options{Provider: "reseller", Models: []string{"large-1", "large-pro"}})
	expectLines(t, prices, `{model: "large-1", input: 9.00, output: 9.00}`, `{model: "large-pro", `+pro)
}

func TestWhatIsNoTableIsRefused(t *testing.T) {
	for table, want := range map[string]string{
		``:                           "unexpected end",
		`prices: []`:                 "invalid character",
		`{"large": {"input": 1}}`:    "litellm_provider",
		`[]`:                         "no provider has models",
		`[{"id": "a", "models": 1}]`: "cannot unmarshal",
		`{"large": {"litellm_provider": "maker"}}`: "no such provider, but has: maker",
	} {
		_, err := priceimport.Read(strings.NewReader(table), priceimport.Options{Provider: "other"})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", table, err, want)
		}
	}
}

func TestAModelWithAPriceThatCannotBeReadIsLeftOut(t *testing.T) {
	const genAI = `[{"id": "p", "models": [{"id": "m", "match": {"equals": "m"}, "prices": %s}]}]`
	for _, table := range []string{
		`{"m": {"litellm_provider": "p", "input_cost_per_token": "1e-06", "output_cost_per_token": 1e-06}}`,
		fmt.Sprintf(genAI, `{"input_mtok": -1, "output_mtok": 1}`),
		fmt.Sprintf(genAI, `[{"constraint": {"start_date": "01/06/2027"}, "prices": {"input_mtok": 1}}]`),
	} {
		result, err := priceimport.Read(strings.NewReader(table), priceimport.Options{})
		if err != nil || len(result.Prices.Entries()) > 0 || !strings.Contains(fmt.Sprint(result.Gaps), "the whole model") {
			t.Errorf("%s gives %v, %v", table, result, err)
		}
	}
}
