package settle

import (
	"encoding/json"

	"github.com/plangate/plangate/gate/internal/quote"
	"github.com/plangate/plangate/meter"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/plans/price"
)

// readVersion2Call gives a ticket of version 2 the quote that it lacks. During a
// rolling upgrade, a new replica may follow a call that an old one admitted.
func (t *Ticket) readVersion2Call(text string) {
	var old struct {
		Call *struct {
			Input        int64 `json:"input"`
			OmitsUsage   bool  `json:"omits_usage"`
			RepeatsUsage bool  `json:"repeats_usage"`
		} `json:"call"`
		Held []struct {
			Price map[string]int64 `json:"price"`
		} `json:"held"`
	}
	err := json.Unmarshal([]byte(text), &old)
	if err != nil || old.Call == nil || old.Call.Input < 0 {
		return
	}
	rates := price.Rates{}
	t.Quote = &quote.Quote{
		Models:        []quote.Model{{Price: &price.Price{Tokens: rates}}},
		InputEstimate: old.Call.Input,
		MaxOutput:     meter.DefaultOutputLimit,
		OmitsUsage:    old.Call.OmitsUsage,
	}
	for i := range t.Held {
		h := &t.Held[i]
		if !h.chargesLLM() {
			continue
		}
		h.Share = quote.Share{Unit: h.Report.LLM, Factor: price.One}
		if h.Report.LLM == parsed.LLMCost {
			for _, kind := range []meter.Kind{meter.Input, meter.CachedInput, meter.CacheWrite, meter.Output} {
				rates[kind] = old.Held[i].Price[kind.String()]
			}
		}
		if old.Call.RepeatsUsage {
			h.Report, h.Reserve = nil, 0
		}
	}
}
