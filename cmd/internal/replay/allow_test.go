package replay

import (
	"slices"
	"testing"
)

func TestOfAllowOnlyWhatALogTellsIsTried(t *testing.T) {
	policy := draft(t, "anonymous: p\nplans: {p: {unlimited: true, allow: {models: small, origins: '*', paths: /}}}")
	report := run(t, Options{Draft: policy}, line(0), line(1, `"path":"/other"`))
	expectRefused(t, report, "192.0.2.1 map[plan/allow:1]")
	equal(t, slices.Contains(report.Unknowns, "Of allow, only the paths, methods and addresses of plans were tried."), true)
}
