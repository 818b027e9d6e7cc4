package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/plangate/plangate/internal/testing/testenv"
)

// These functions stand in for the control planes. Each reads the manifests that
// plangate envoy --for wrote, and sets up Envoy as that project's translator does.

// object is a piece of Envoy's config.
type object = map[string]any

// meshEnvoy is the data of testdata/mesh.yaml.tmpl.
type meshEnvoy struct {
	Port, APIPort, ServicePort uint16
	// Manager is lines of the connection manager's settings.
	Manager []string
	// Cluster is the control plane's name for plangate's Service.
	Cluster string
	// Route is the route's config for each filter.
	Route object
	// Filters end with the router.
	Filters, Clusters []object
}

func parseObject(t *testing.T, format string, args ...any) (parsed object) {
	t.Helper()
	err := yaml.Unmarshal(fmt.Appendf(nil, format, args...), &parsed)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

// manifestsFor returns all of a mesh's files for a policy, as one stream.
func manifestsFor(t *testing.T, mesh, policyFile string) string {
	dir := t.TempDir()
	testenv.Output(t, testenv.Command(t, "envoy", "--for", mesh, "--policy", policyFile, "--out-dir", dir))
	files, err := filepath.Glob(filepath.Join(dir, "*.yaml"))
	noError(t, err)
	var stream string
	for _, file := range files {
		if filepath.Base(file) != "values.yaml" {
			text, err := os.ReadFile(file)
			noError(t, err)
			stream += "---\n" + string(text)
		}
	}
	return stream
}

// controlPlane turns manifests into an Envoy.
type controlPlane func(t *testing.T, stream string) meshEnvoy

var router = object{
	"name":         "envoy.filters.http.router",
	"typed_config": object{"@type": "type.googleapis.com/envoy.extensions.filters.http.router.v3.Router"},
}

// patchFilter puts a filter before the one with a name, or in its place.
func (e *meshEnvoy) patchFilter(t *testing.T, name string, filter object, replaces bool) {
	i := slices.IndexFunc(e.Filters, func(filter object) bool { return filter["name"] == name })
	switch {
	case i < 0:
		t.Fatalf("a patch names the filter %s, which the listener lacks", name)
	case replaces:
		e.Filters[i] = filter
	default:
		e.Filters = slices.Insert(e.Filters, i, filter)
	}
}

const extAuthzType = "type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz"

// istio is an ingress gateway. A CUSTOM policy becomes a shadow RBAC rule, whose
// match switches ext_authz on.
func istio(version string) controlPlane {
	return func(t *testing.T, stream string) meshEnvoy {
		e := istioProvider(t, stream)
		applyEnvoyFilter(t, &e, stream, version)
		return e
	}
}

func istioProvider(t *testing.T, stream string) meshEnvoy {
	type provider struct {
		Service, Timeout string
		Port             int
		StatusOnError    string `yaml:"statusOnError"`
		FailOpen         bool   `yaml:"failOpen"`
	}
	named := testenv.Manifest[struct {
		MeshConfig struct {
			Providers []struct {
				Name string
				GRPC provider `yaml:"envoyExtAuthzGrpc"`
			} `yaml:"extensionProviders"`
		} `yaml:"meshConfig"`
	}](t, stream, "").MeshConfig.Providers[0]
	policy := testenv.Manifest[struct {
		Spec struct {
			Action   string
			Provider struct{ Name string }
			Rules    []object
		}
	}](t, stream, "AuthorizationPolicy").Spec
	if policy.Action != "CUSTOM" || policy.Provider.Name != named.Name || len(policy.Rules) != 1 || len(policy.Rules[0]) != 0 {
		t.Fatalf("%+v does not send every request to the provider %s", policy, named.Name)
	}

	p := named.GRPC
	e := meshEnvoy{
		Cluster: fmt.Sprintf("outbound|%d||%s", p.Port, p.Service),
		Manager: []string{"use_remote_address: true", "normalize_path: true"},
	}
	e.Filters = []object{parseObject(t, `
name: envoy.filters.http.rbac
typed_config:
  "@type": type.googleapis.com/envoy.extensions.filters.http.rbac.v3.RBAC
  shadow_rules_stat_prefix: istio_ext_authz_
  shadow_rules:
    action: DENY
    policies: {istio-ext-authz-plangate: {permissions: [{any: true}], principals: [{any: true}]}}`), parseObject(t, `
name: envoy.filters.http.ext_authz
typed_config:
  "@type": %s
  transport_api_version: V3
  grpc_service: {envoy_grpc: {cluster_name: %q, authority: %q}, timeout: %s}
  status_on_error: {code: %s}
  failure_mode_allow: %t
  filter_enabled_metadata:
    filter: envoy.filters.http.rbac
    path: [{key: istio_ext_authz_shadow_effective_policy_id}]
    value: {string_match: {prefix: istio-ext-authz}}`,
		extAuthzType, e.Cluster, p.Service, p.Timeout, p.StatusOnError, p.FailOpen), router}
	return e
}

func applyEnvoyFilter(t *testing.T, e *meshEnvoy, stream, version string) {
	// Istio's build of Envoy has neither of these extensions.
	lacks(t, stream, "DynamicMetadataInput", "input_matchers.metadata")
	type patch struct {
		ApplyTo string `yaml:"applyTo"`
		Match   struct {
			Proxy struct {
				Version string `yaml:"proxyVersion"`
			}
			Listener struct {
				Chain struct {
					Filter struct {
						Sub struct{ Name string } `yaml:"subFilter"`
					}
				} `yaml:"filterChain"`
			}
		}
		Patch struct {
			Operation string
			Value     object
		}
	}
	envoyFilter := testenv.Manifest[struct {
		Spec struct {
			Patches []patch `yaml:"configPatches"`
		}
	}](t, stream, "EnvoyFilter")
	for _, p := range envoyFilter.Spec.Patches {
		if !regexp.MustCompile(p.Match.Proxy.Version).MatchString(version) {
			continue
		}
		switch what := p.ApplyTo + " " + p.Patch.Operation; what {
		case "HTTP_FILTER INSERT_BEFORE", "HTTP_FILTER REPLACE":
			e.patchFilter(t, p.Match.Listener.Chain.Filter.Sub.Name, p.Patch.Value, p.Patch.Operation == "REPLACE")
		case "CLUSTER ADD":
			e.Clusters = append(e.Clusters, p.Patch.Value)
		default:
			t.Fatalf("the test cannot apply %s", what)
		}
	}
}

// envoyGateway names the filter after its policy, and enables it route by route.
// This one has EnvoyPatchPolicy switched off, as it is by default.
func envoyGateway(t *testing.T, stream string) meshEnvoy {
	auth := testenv.Manifest[struct {
		Spec struct {
			ExtAuth struct {
				Timeout       string
				StatusOnError int      `yaml:"statusOnError"`
				FailOpen      bool     `yaml:"failOpen"`
				Headers       []string `yaml:"headersToExtAuth"`
			} `yaml:"extAuth"`
		}
	}](t, stream, "SecurityPolicy").Spec.ExtAuth
	if len(auth.Headers) > 0 {
		t.Fatal("headersToExtAuth hides the other headers from plangate")
	}
	const filter = "envoy.filters.http.ext_authz/securitypolicy/default/plangate"
	e := meshEnvoy{
		Cluster: "securitypolicy/default/plangate/extauth/0",
		Manager: []string{
			"use_remote_address: true", "normalize_path: true", "merge_slashes: true",
			"path_with_escaped_slashes_action: UNESCAPE_AND_REDIRECT",
			"common_http_protocol_options: {headers_with_underscores_action: REJECT_REQUEST}",
		},
		Route: object{filter: object{"@type": extAuthzType + "PerRoute", "check_settings": object{}}},
	}
	e.Filters = []object{parseObject(t, `
name: %s
disabled: true
typed_config:
  "@type": %s
  transport_api_version: V3
  grpc_service: {envoy_grpc: {cluster_name: %s, authority: "plangate.plangate:8081"}, timeout: %s}
  status_on_error: {code: %d}
  failure_mode_allow: %t`, filter, extAuthzType, e.Cluster, auth.Timeout, auth.StatusOnError, auth.FailOpen), router}
	return e
}

// filterByName is the one form of JSONPath that the patches use.
var filterByName = regexp.MustCompile(`^\.\.http_filters\[\?\(@\.name=='([^']+)'\)\]$`)

// patchedEnvoyGateway also applies the EnvoyPatchPolicy.
func patchedEnvoyGateway(t *testing.T, stream string) meshEnvoy {
	e := envoyGateway(t, stream)
	type patch struct {
		Type, Name string
		Operation  struct {
			Op       string
			JSONPath string `yaml:"jsonPath"`
			Value    object
		}
	}
	policy := testenv.Manifest[struct {
		Spec struct {
			Patches []patch `yaml:"jsonPatches"`
		}
	}](t, stream, "EnvoyPatchPolicy")
	for _, p := range policy.Spec.Patches {
		target := filterByName.FindStringSubmatch(p.Operation.JSONPath)
		switch {
		case strings.HasSuffix(p.Type, ".Cluster") && p.Operation.Op == "add":
			e.Clusters = append(e.Clusters, p.Operation.Value)
		case strings.HasSuffix(p.Type, ".Listener") && p.Name == "default/eg/http" && target != nil:
			e.patchFilter(t, target[1], p.Operation.Value, p.Operation.Op == "replace")
		default:
			t.Fatalf("the test cannot apply %+v", p)
		}
	}
	return e
}

// detectingClients is Envoy Gateway with a ClientTrafficPolicy whose
// clientIPDetection trusts one hop.
func detectingClients(plane controlPlane) controlPlane {
	return func(t *testing.T, stream string) meshEnvoy {
		e := plane(t, stream)
		e.Manager = slices.DeleteFunc(e.Manager, func(line string) bool { return line == "use_remote_address: true" })
		e.Manager = append(e.Manager, `original_ip_detection_extensions: [{name: xff, typed_config: {`+
			`"@type": type.googleapis.com/envoy.extensions.http.original_ip_detection.xff.v3.XffConfig, `+
			`skip_xff_append: false, xff_num_trusted_hops: 0}}]`)
		return e
	}
}

// trustingOneHop is Istio's numTrustedProxies, or Contour's num-trusted-hops, set to 1.
func trustingOneHop(plane controlPlane) controlPlane {
	return func(t *testing.T, stream string) meshEnvoy {
		e := plane(t, stream)
		e.Manager = append(e.Manager, "xff_num_trusted_hops: 1")
		return e
	}
}

// contour is a virtual host with authorization, without its TLS.
func contour(t *testing.T, stream string) meshEnvoy {
	type reference struct{ Name, Namespace string }
	service := testenv.Manifest[struct {
		Metadata reference
		Spec     struct{ Protocol string }
	}](t, stream, "ExtensionService")
	auth := testenv.Manifest[struct {
		Spec struct {
			VirtualHost struct {
				Authorization struct {
					Extension reference                `yaml:"extensionRef"`
					Timeout   string                   `yaml:"responseTimeout"`
					FailOpen  bool                     `yaml:"failOpen"`
					Body      object                   `yaml:"withRequestBody"`
					Policy    struct{ Context object } `yaml:"authPolicy"`
				}
			}
		}
	}](t, stream, "HTTPProxy").Spec.VirtualHost.Authorization
	if auth.Extension != service.Metadata || service.Spec.Protocol != "h2c" {
		t.Fatalf("%+v does not reach %+v without TLS", auth, service)
	}
	e := meshEnvoy{
		Cluster: "extension/" + service.Metadata.Namespace + "/" + service.Metadata.Name,
		Manager: []string{"use_remote_address: true", "normalize_path: true", "merge_slashes: true"},
	}
	e.Filters = []object{parseObject(t, `
name: envoy.filters.http.ext_authz
typed_config:
  "@type": %s
  transport_api_version: V3
  grpc_service: {envoy_grpc: {cluster_name: %s, authority: %s}, timeout: %s}
  status_on_error: {code: Forbidden}
  failure_mode_allow: %t
  clear_route_cache: true
  include_peer_certificate: true`,
		extAuthzType, e.Cluster, strings.ReplaceAll(e.Cluster, "/", "."), auth.Timeout, auth.FailOpen), router}
	if auth.Body != nil {
		// Envoy takes these fields under Contour's names too.
		e.Filters[0]["typed_config"].(object)["with_request_body"] = auth.Body
	}
	e.Route = object{"envoy.filters.http.ext_authz": object{
		"@type":          extAuthzType + "PerRoute",
		"check_settings": object{"context_extensions": auth.Policy.Context},
	}}
	return e
}
