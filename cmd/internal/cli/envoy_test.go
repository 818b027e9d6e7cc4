package cli

import (
	"os"
	"strings"
	"testing"

	"github.com/plangate/plangate/internal/testing/testenv"
)

func TestEnvoyRefusesFlagsThatWouldDoNothing(t *testing.T) {
	for line, want := range map[string]string{
		"envoy --into a.yaml --upstream a:1":                                      "only one of",
		"envoy --into a.yaml --listen 127.0.0.1:1":                                "need --upstream",
		"envoy --into a.yaml --door both":                                         "one door",
		"envoy --upstream a:1 --gateway a/b":                                      "need --for",
		"envoy --upstream a:1 --listener a":                                       "use --listen",
		"envoy --upstream a:1 --upstream https://b":                               "cannot mix http and https",
		"envoy --upstream a:1 --upstream-ca ca.pem":                               "https://",
		"envoy --upstream a:1 --listen-tls-cert a.pem":                            "its key",
		"envoy --upstream a:1 --listen unix:/run/a --door both":                   "needs a port",
		"envoy --upstream a:1 --upstream-key-env sk-abc":                          "the name of a variable",
		"envoy --upstream a:1 --upstream-key-header x-api-key":                    "the name of a variable",
		"envoy --upstream a:1 --books sqlite:a":                                   "need --door module",
		"envoy --upstream a:1 --door module --books postgres://u:secret@db/books": "PLANGATE_BOOKS",
		"envoy --for linkerd":                                                     "envoy-gateway",
		"envoy --for istio --door ratelimit":                                      "extauthz",
		"envoy --for istio --gateway edge":                                        "NAMESPACE/NAME",
		"envoy --for istio --service 10.0.0.1:8081":                               "NAME.NAMESPACE:PORT",
		"envoy --for contour --selector a=b":                                      "only for Istio",
	} {
		expectRun(t, line, 2, want)
	}
}

func TestTheSellersKeyNeedsEveryPlanToListItsPaths(t *testing.T) {
	line := func(allow string) string {
		policy := "plans: {all: {limits: 1/s, allow: {paths: /**}}, pro: {limits: 1/s" + allow + "}}\nanonymous: all"
		return "envoy --upstream a:1 --upstream-key-env VENDOR_KEY --policy " + testenv.WriteFile(t, "policy.yaml", policy)
	}
	expectRun(t, line(""), 1, "the plan pro has no allow.paths")
	expectRun(t, line(", allow: {methods: POST}"), 1, "the plan pro has no allow.paths")
	expectRun(t, line(", allow: {paths: /v1/messages}"), 0, "VENDOR_KEY")
}

func TestEnvoyChangesAConfigInPlace(t *testing.T) {
	t.Chdir(testenv.Root(t))
	config := testenv.WriteFile(t, "envoy.yaml", testenv.ReadFile(t, "envoy/testdata/shop.yaml"))
	line := "envoy --into " + config + " --out " + config
	printed := expectRun(t, "envoy --into "+config, 0)
	expectRun(t, line, 0)
	expectRun(t, line+" --listener missing", 1, "no listener has the name")

	written, err := os.ReadFile(config)
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(string(written), "plangate.decide") || !strings.Contains(printed, string(written)) {
		t.Errorf("the file is not what would have been printed:\n%s", written)
	}
}
