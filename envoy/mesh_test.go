package envoy

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/plangate/plangate/internal/testing/testenv"
)

// manifests returns the text of all of a mesh's files.
func manifests(t *testing.T, policy string, options MeshOptions) (all string) {
	t.Helper()
	files, _, err := Manifests(parsePolicy(t, simplePolicy+policy), options)
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range files {
		all += file.Text
	}
	return all
}

func TestWhatAMeshCannotDoNamesTheCause(t *testing.T) {
	secretKeys := testenv.WriteFile(t, "jwks.json", `{"keys": [{"kty": "oct", "k": "aHVudGVyMg"}]}`)
	jwt := func(keys string) string {
		return fmt.Sprintf(`keys: {jwt: {issuer: "https://id.example", audiences: api, jwks: %q, plan: tier}}`, keys)
	}
	contour := MeshOptions{Mesh: Contour}
	for _, c := range []struct {
		options      MeshOptions
		policy, want string
	}{
		{contour, "rules: {name: exports, concurrent: 1}", "rule exports needs to know how a request ends"},
		{contour, "rules: {name: logins, limits: 1/h, charge: {status: 401}}", "rule logins needs to know"},
		{contour, jwt("https://id.example/keys"), "keys.jwt needs the claims"},
		{contour, "rules: {name: tenants, by: 'metadata:shop:tenant', limits: 1/h}", "rule tenants reads metadata"},
		{MeshOptions{Mesh: EnvoyGateway}, jwt(secretKeys), "holds a secret key"},
		{MeshOptions{Mesh: Contour, Door: ExtProc}, "", "the only door that Contour has"},
		{MeshOptions{Mesh: Istio, Door: ExtAuthz}, "rules: {name: exports, concurrent: 1}", "needs the extproc door"},
		{MeshOptions{Mesh: Istio, Door: RateLimit}, "", "the extauthz or the extproc door"},
		{MeshOptions{Mesh: Istio, GatewayClass: "eg"}, "", "only for Envoy Gateway"},
		{MeshOptions{Mesh: EnvoyGateway, GatewayClass: `e"g`}, "", "not the name of a GatewayClass"},
		{MeshOptions{Mesh: EnvoyGateway, Listeners: []string{"http https"}}, "", "not the name of a listener"},
	} {
		_, _, err := Manifests(parsePolicy(t, simplePolicy+c.policy), c.options)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v with %s: want an error with %q, got %v", c.options, c.policy, c.want, err)
		}
	}
}

func TestAMeshGetsTheDoorThatSuitsThePolicy(t *testing.T) {
	for policy, want := range map[string]struct{ extProc, largerBuffers bool }{
		"": {},
		"rules: {name: logins, limits: 1/h, charge: {status: 401}}": {},
		"rules: {name: exports, concurrent: 1}":                     {extProc: true},
		"rules: {name: models, by: 'body:model', limits: 1/h}":      {extProc: true, largerBuffers: true},
	} {
		for _, mesh := range []Mesh{Istio, EnvoyGateway} {
			text := manifests(t, policy, MeshOptions{Mesh: mesh})
			if strings.Contains(text, "ExternalProcessor") != want.extProc || strings.Contains(text, "buffer_limit") != want.largerBuffers {
				t.Errorf("%s with %q: want %+v, got:\n%s", mesh, policy, want, text)
			}
		}
	}
}

func TestAnIstioGatewayIsSelectedByTheLabelThatIstioGivesIt(t *testing.T) {
	for gateway, want := range map[string]string{
		"":                                  `{"istio": "ingressgateway"}`,
		"istio-system/istio-ingressgateway": `{"istio": "ingressgateway"}`,
		"istio-system/ingressgateway":       `{"istio": "ingressgateway"}`,
		"istio-ingress/istio-ingress":       `{"istio": "ingress"}`,
		"shop/edge-istio":                   `{"gateway.networking.k8s.io/gateway-name": "edge"}`,
	} {
		contains(t, manifests(t, "", MeshOptions{Mesh: Istio, Gateway: gateway}), " labels: "+want, "matchLabels: "+want)
	}
	// Two gateways of one namespace must not share a resource.
	contains(t, manifests(t, "", MeshOptions{Mesh: Istio, Selector: "app=My_Edge"}), `name: "plangate-my-edge"`)
}

func TestEachIstioGetsOneDecidingFilter(t *testing.T) {
	patch := regexp.MustCompile(`proxyVersion: '(.*)'}\n(?:.*\n){8} +name: plangate.decide\n`)
	patches := patch.FindAllStringSubmatch(manifests(t, "", MeshOptions{Mesh: Istio}), -1)
	for _, version := range []string{"1.2.0", "1.9.9", "1.19", "1.27.3-asm.1", "1.28.0", "1.28-dev", "1.31.0-rc.0", "1.100.0", "2.0.0"} {
		found := 0
		for _, p := range patches {
			if regexp.MustCompile(p[1]).MatchString(version) {
				found++
			}
		}
		if found != 1 {
			t.Errorf("Istio %s gets %d", version, found)
		}
	}
}

func TestEnvoyGatewaysManifestsTakeTheirNamesFromTheOptions(t *testing.T) {
	options := MeshOptions{
		Mesh:      EnvoyGateway,
		Gateway:   "edge/main",
		Listeners: []string{"https", "edge/main/https", "udp-443"},
		Service:   Service{Replicas: []Address{{Host: "limiter.tools", Port: 9000}}},
	}
	contains(t, manifests(t, "", options), `name: "plangate-main"`, `kind: Gateway, name: "main"`, `'["edge/main/https", "udp-443"]'`,
		`"limiter.tools.svc.cluster.local", port_value: 9000`, `values: [envoy-gateway-system, "edge"]`)

	options.GatewayClass = "shared"
	contains(t, manifests(t, "", options), `kind: GatewayClass, name: "shared"`, `owning-gatewayclass: "shared"`)
}
