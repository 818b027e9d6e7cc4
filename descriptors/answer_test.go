package descriptors

import (
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
)

func TestLostUsageIsWarnedOfOnlyBesideChecks(t *testing.T) {
	onBothStores(t, Options{}, "- {key: a, "+hourly(5)+"}", func(h *harness) {
		core, logs := observer.New(zap.WarnLevel)
		h.options.Log = zap.New(core)
		h.expect("a;+6", "refuse over")
		h.expect("a;+0", "pass 5")
		h.expect("a;+6", "refuse over")
		if logs.Len() != 1 || logs.FilterMessageSnippet("--descriptors-overdraft").Len() != 1 {
			h.t.Errorf("logged %v", logs.All())
		}
	})
}
