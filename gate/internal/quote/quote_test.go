package quote

import (
	"maps"
	"testing"
	"time"

	"github.com/plangate/plangate/meter"
	"github.com/plangate/plangate/plans"
)

func TestUsedHasWhatIsPriced(t *testing.T) {
	policy, err := plans.Parse("policy.yaml", []byte(`
plans: {free: {unlimited: true}}
prices:
  - {model: large, input: 2, output: 10, each: {web_search: 0.01}}
rules: {name: spend, limits: 5.00/day, charge: {llm: cost}}`))
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		path, request, response string
		want                    map[string]int64
	}{
		{
			path: "/v1/messages", request: `{"model":"large","max_tokens":100}`,
			response: `{"usage":{"input_tokens":30,"cache_read_input_tokens":400,"output_tokens":9,"server_tool_use":{"web_search_requests":2},
				"iterations":[{"type":"compaction","input_tokens":5,"output_tokens":7}]}}`,
			want: map[string]int64{"input": 35, "cached_input": 400, "output": 16, "web_search": 2},
		},
		{
			path: "/v1/chat/completions", request: `{"model":"large","web_search_options":{}}`,
			response: `{"usage":{"prompt_tokens":30,"completion_tokens":9}}`,
			want:     map[string]int64{"input": 30, "output": 9, "web_search": 1},
		},
	} {
		request, err := meter.ReadRequest([]byte(c.request), meter.RequestOptions{Method: "POST", Target: c.path, LLM: true})
		if err != nil {
			t.Fatal(err)
		}
		response := meter.NewResponse(meter.ResponseOptions{})
		response.Pass([]byte(c.response))
		reading := response.End(true)
		got := New(&request.Call, &policy.Prices, time.Now()).Used(Answer{Usage: &reading.Usage})
		if !maps.Equal(got, c.want) {
			t.Errorf("%s used %v, want %v", c.path, got, c.want)
		}
	}
}
