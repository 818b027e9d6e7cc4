package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/plangate/plangate/internal/testenv"
)

// These functions stand in for the control planes. Each reads its manifests in
// deploy/, and sets up Envoy as that project's translator does.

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
	VirtualHost, Route object
	Filters, Clusters  []object
}

func parseObject(t *testing.T, format string, args ...any) (parsed object) {
	t.Helper()
	if err := yaml.Unmarshal(fmt.Appendf(nil, format, args...), &parsed); err != nil {
		t.Fatal(err)
	}
	return parsed
}

func readManifests(t *testing.T, dir string, names ...string) (stream string) {
	for _, name := range names {
		stream += "---\n" + testenv.ReadFile(t, "deploy/"+dir+"/"+name+".yaml")
	}
	return stream
}

const extAuthzType = "type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz"

// istio is an ingress gateway. A CUSTOM policy becomes a shadow RBAC rule, whose
// match switches ext_authz on.
func istio(t *testing.T, settling bool) meshEnvoy {
	type provider struct {
		Service, Timeout string
		Port             int
		StatusOnError    string `yaml:"statusOnError"`
		FailOpen         bool   `yaml:"failOpen"`
	}
	stream := readManifests(t, "istio", "mesh-config", "authorization-policy", "settling")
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
	e := meshEnvoy{Cluster: fmt.Sprintf("outbound|%d||%s", p.Port, p.Service), Manager: []string{"use_remote_address: true", "normalize_path: true"}}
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
    value: {string_match: {prefix: istio-ext-authz}}`, extAuthzType, e.Cluster, p.Service, p.Timeout, p.StatusOnError, p.FailOpen)}
	if !settling {
		return e
	}
	for _, patch := range testenv.Manifest[struct {
		Spec struct {
			Patches []struct {
				ApplyTo string `yaml:"applyTo"`
				Patch   struct {
					Operation string
					Value     object
				}
			} `yaml:"configPatches"`
		}
	}](t, stream, "EnvoyFilter").Spec.Patches {
		switch what := patch.ApplyTo + " " + patch.Patch.Operation; what {
		case "HTTP_FILTER INSERT_BEFORE":
			e.Filters = append(e.Filters, patch.Patch.Value)
		case "VIRTUAL_HOST MERGE":
			e.VirtualHost = patch.Patch.Value
		default:
			t.Fatalf("the test cannot apply %s", what)
		}
	}
	return e
}

// envoyGateway names the filter after its policy, and enables it route by route.
func envoyGateway(t *testing.T, settling bool) meshEnvoy {
	stream := readManifests(t, "envoy-gateway", "security-policy")
	if settling {
		stream += readManifests(t, "envoy-gateway", "settling")
	}
	auth := testenv.Manifest[struct {
		Spec struct {
			ExtAuth struct {
				Timeout       string
				StatusOnError int                            `yaml:"statusOnError"`
				FailOpen      bool                           `yaml:"failOpen"`
				Headers       []string                       `yaml:"headersToExtAuth"`
				Context       []struct{ Name, Value string } `yaml:"contextExtensions"`
			} `yaml:"extAuth"`
		}
	}](t, stream, "SecurityPolicy").Spec.ExtAuth
	if len(auth.Headers) > 0 {
		t.Fatal("headersToExtAuth hides the other headers from plangate")
	}
	const filter = "envoy.filters.http.ext_authz/securitypolicy/default/plangate"
	extensions := object{}
	for _, extension := range auth.Context {
		extensions[extension.Name] = extension.Value
	}
	e := meshEnvoy{
		Cluster: "securitypolicy/default/plangate/extauth/0",
		Manager: []string{
			"use_remote_address: true", "normalize_path: true", "merge_slashes: true", "path_with_escaped_slashes_action: UNESCAPE_AND_REDIRECT",
			"common_http_protocol_options: {headers_with_underscores_action: REJECT_REQUEST}",
		},
		Route: object{filter: object{"@type": extAuthzType + "PerRoute", "check_settings": object{"context_extensions": extensions}}},
	}
	e.Filters = []object{parseObject(t, `
name: %s
disabled: true
typed_config:
  "@type": %s
  transport_api_version: V3
  grpc_service: {envoy_grpc: {cluster_name: %s, authority: "plangate.plangate:8081"}, timeout: %s}
  status_on_error: {code: %d}
  failure_mode_allow: %t`, filter, extAuthzType, e.Cluster, auth.Timeout, auth.StatusOnError, auth.FailOpen)}
	if !settling {
		return e
	}
	for _, patch := range testenv.Manifest[struct {
		Spec struct {
			Patches []struct {
				Type      string
				Operation struct {
					Op, Path string
					Value    object
				}
			} `yaml:"jsonPatches"`
		}
	}](t, stream, "EnvoyPatchPolicy").Spec.Patches {
		switch what := patch.Operation.Op + " " + patch.Type[strings.LastIndex(patch.Type, ".")+1:] + patch.Operation.Path; what {
		case "add Cluster":
			e.Clusters = append(e.Clusters, patch.Operation.Value)
		case "add Listener/default_filter_chain/filters/0/typed_config/http_filters/0":
			e.Filters = slices.Insert(e.Filters, 0, patch.Operation.Value)
		default:
			t.Fatalf("the test cannot apply %s", what)
		}
	}
	return e
}

// detectingClients is Envoy Gateway with a ClientTrafficPolicy whose
// clientIPDetection trusts one hop.
func detectingClients(e meshEnvoy) meshEnvoy {
	e.Manager = append(slices.DeleteFunc(slices.Clone(e.Manager), func(line string) bool { return line == "use_remote_address: true" }),
		`original_ip_detection_extensions: [{name: xff, typed_config: {skip_xff_append: false, xff_num_trusted_hops: 0, `+
			`"@type": type.googleapis.com/envoy.extensions.http.original_ip_detection.xff.v3.XffConfig}}]`)
	return e
}

// trustingOneHop is Istio's numTrustedProxies, or Contour's num-trusted-hops, set to 1.
func trustingOneHop(e meshEnvoy) meshEnvoy {
	e.Manager = append(slices.Clone(e.Manager), "xff_num_trusted_hops: 1")
	return e
}

// contour is a virtual host with authorization, without its TLS.
func contour(t *testing.T) meshEnvoy {
	type reference struct{ Name, Namespace string }
	stream := readManifests(t, "contour", "extension-service", "http-proxy")
	service := testenv.Manifest[struct {
		Metadata reference
		Spec     struct{ Protocol string }
	}](t, stream, "ExtensionService")
	auth := testenv.Manifest[struct {
		Spec struct {
			VirtualHost struct {
				Authorization struct {
					Extension reference `yaml:"extensionRef"`
					Timeout   string    `yaml:"responseTimeout"`
					FailOpen  bool      `yaml:"failOpen"`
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
  include_peer_certificate: true`, extAuthzType, e.Cluster, strings.ReplaceAll(e.Cluster, "/", "."), auth.Timeout, auth.FailOpen)}
	return e
}
