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
	// BufferLimit and StreamWindow bound what Envoy holds of a request over HTTP/1 and HTTP/2, in bytes.
	BufferLimit, StreamWindow int
	// Cluster is the control plane's name for plangate's Service, and Protocols what a patch sets on it.
	Cluster   string
	Protocols object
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
func manifestsFor(t *testing.T, g gateway, policyFile string) string {
	dir := t.TempDir()
	args := append([]string{"envoy", "--for", g.name, "--policy", policyFile, "--out-dir", dir}, g.flags...)
	testenv.Output(t, testenv.Command(t, args...))
	files, err := filepath.Glob(filepath.Join(dir, "*.yaml"))
	noError(t, err)
	var stream string
	for _, file := range files {
		text, err := os.ReadFile(file)
		noError(t, err)
		stream += "---\n" + string(text)
	}
	return stream
}

// controlPlane turns manifests into an Envoy.
type controlPlane func(t *testing.T, stream string) meshEnvoy

var router = object{
	"name":         "envoy.filters.http.router",
	"typed_config": object{"@type": "type.googleapis.com/envoy.extensions.filters.http.router.v3.Router"},
}

// Envoy's own defaults for meshEnvoy.BufferLimit and StreamWindow.
const (
	envoysBufferLimit  = 1 << 20
	envoysStreamWindow = 16 << 20
)

// insertBefore puts a filter before the first that has a name.
func (e *meshEnvoy) insertBefore(t *testing.T, name string, filter object) {
	i := slices.IndexFunc(e.Filters, func(filter object) bool { return filter["name"] == name })
	if i < 0 {
		t.Fatalf("a patch names the filter %s, which the listener lacks", name)
	}
	e.Filters = slices.Insert(e.Filters, i, filter)
}

const extAuthzType = "type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz"

// ownLogin is a gateway's own filter, under the name that Istio and its users give
// theirs. It refuses /private without the header x-login.
func ownLogin(t *testing.T) object {
	return parseObject(t, `
name: envoy.filters.http.ext_authz
typed_config:
  "@type": type.googleapis.com/envoy.extensions.filters.http.fault.v3.HTTPFault
  headers: [{name: ":path", string_match: {prefix: /private}}, {name: x-login, present_match: true, invert_match: true}]
  abort: {http_status: 401, percentage: {numerator: 100}}`)
}

// removeToken is what Istio's RequestAuthentication does to a request that it lets pass.
func removeToken(t *testing.T) object {
	return parseObject(t, `
name: envoy.filters.http.jwt_authn
typed_config:
  "@type": type.googleapis.com/envoy.extensions.filters.http.header_mutation.v3.HeaderMutation
  mutations: {request_mutations: [{remove: authorization}]}`)
}

// istioPatch is one of an EnvoyFilter's configPatches.
type istioPatch struct {
	ApplyTo string `yaml:"applyTo"`
	Match   struct {
		Proxy struct {
			Version string `yaml:"proxyVersion"`
		}
		Cluster  struct{ Name string }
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

// istio is an ingress gateway that has a login of its own, and a RequestAuthentication.
func istio(version string) controlPlane {
	return func(t *testing.T, stream string) meshEnvoy {
		// Istio's build of Envoy has none of these extensions.
		lacks(t, stream, "DynamicMetadataInput", "FilterStateInput", "input_matchers.metadata")
		e := meshEnvoy{
			Cluster:      "outbound|8081||plangate.plangate.svc.cluster.local",
			Manager:      []string{"use_remote_address: true", "normalize_path: true"},
			BufferLimit:  envoysBufferLimit,
			StreamWindow: envoysStreamWindow,
			Filters:      []object{ownLogin(t), removeToken(t), router},
		}
		envoyFilter := testenv.Manifest[struct {
			Spec struct {
				Patches []istioPatch `yaml:"configPatches"`
			}
		}](t, stream, "EnvoyFilter")
		for _, p := range envoyFilter.Spec.Patches {
			if regexp.MustCompile(p.Match.Proxy.Version).MatchString(version) {
				e.applyIstioPatch(t, p)
			}
		}
		return e
	}
}

func (e *meshEnvoy) applyIstioPatch(t *testing.T, p istioPatch) {
	value := p.Patch.Value
	switch what := p.ApplyTo + " " + p.Patch.Operation; what {
	case "HTTP_FILTER INSERT_FIRST":
		e.Filters = slices.Insert(e.Filters, 0, value)
	case "HTTP_FILTER INSERT_BEFORE":
		e.insertBefore(t, p.Match.Listener.Chain.Filter.Sub.Name, value)
	case "CLUSTER ADD":
		e.Clusters = append(e.Clusters, value)
	case "CLUSTER MERGE":
		equal(t, "the cluster that is patched", p.Match.Cluster.Name, e.Cluster)
		e.Protocols = value["typed_extension_protocol_options"].(object)
	case "LISTENER MERGE":
		e.BufferLimit = value["per_connection_buffer_limit_bytes"].(int)
	case "NETWORK_FILTER MERGE":
		http2 := value["typed_config"].(object)["http2_protocol_options"].(object)
		e.StreamWindow = http2["initial_stream_window_size"].(int)
	default:
		t.Fatalf("the test cannot apply %s", what)
	}
}

// filterByName is the form of JSONPath by which a patch finds a filter.
var filterByName = regexp.MustCompile(`^\.\.http_filters\[\?\(@\.name=='([^']+)'\)\]$`)

// envoyGateway is the listener default/eg/http, with a login of its own.
func envoyGateway(t *testing.T, stream string) meshEnvoy {
	e := meshEnvoy{
		Manager: []string{
			"use_remote_address: true", "normalize_path: true", "merge_slashes: true",
			"path_with_escaped_slashes_action: UNESCAPE_AND_REDIRECT",
			"common_http_protocol_options: {headers_with_underscores_action: REJECT_REQUEST}",
		},
		BufferLimit:  32 << 10,
		StreamWindow: 64 << 10,
		Filters:      []object{ownLogin(t), router},
	}
	type patch struct {
		Name      string
		Operation struct {
			Op, Path string
			JSONPath string `yaml:"jsonPath"`
			Value    any
		}
	}
	policy := testenv.Manifest[struct {
		Spec struct {
			Patches []patch `yaml:"jsonPatches"`
		}
	}](t, stream, "EnvoyPatchPolicy")
	for _, p := range policy.Spec.Patches {
		equal(t, "a patch's operation", p.Operation.Op, "add")
		place := p.Operation.JSONPath + p.Operation.Path
		filter := filterByName.FindStringSubmatch(place)
		switch {
		case place == "":
			e.Clusters = append(e.Clusters, p.Operation.Value.(object))
		case p.Name != "default/eg/http":
			t.Fatalf("there is no listener %s", p.Name)
		case filter != nil:
			e.insertBefore(t, filter[1], p.Operation.Value.(object))
		case place == "/per_connection_buffer_limit_bytes":
			e.BufferLimit = p.Operation.Value.(int)
		case place == "..http2_protocol_options/initial_stream_window_size":
			e.StreamWindow = p.Operation.Value.(int)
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

// contourAuthorization is a host's authorization, or Contour's globalExtAuth.
type contourAuthorization struct {
	Extension objectName               `yaml:"extensionRef"`
	Service   string                   `yaml:"extensionService"`
	Timeout   string                   `yaml:"responseTimeout"`
	FailOpen  bool                     `yaml:"failOpen"`
	Body      object                   `yaml:"withRequestBody"`
	Policy    struct{ Context object } `yaml:"authPolicy"`
}

type objectName struct{ Name, Namespace string }

// contour is a virtual host with authorization, without its TLS.
func contour(t *testing.T, stream string) meshEnvoy {
	auth := testenv.Manifest[struct {
		Spec struct {
			VirtualHost struct{ Authorization contourAuthorization }
		}
	}](t, stream, "HTTPProxy").Spec.VirtualHost.Authorization
	auth.Service = auth.Extension.Namespace + "/" + auth.Extension.Name
	return contourWith(t, stream, auth)
}

// globalContour is the listener for plain HTTP, with globalExtAuth.
func globalContour(t *testing.T, stream string) meshEnvoy {
	// The values of the chart have no kind either, and come later.
	config, _, _ := strings.Cut(strings.TrimPrefix(stream, "---\n"), "---\n")
	return contourWith(t, stream, testenv.Manifest[struct {
		Auth contourAuthorization `yaml:"globalExtAuth"`
	}](t, config, "").Auth)
}

func contourWith(t *testing.T, stream string, auth contourAuthorization) meshEnvoy {
	service := testenv.Manifest[struct {
		Metadata objectName
		Spec     struct{ Protocol string }
	}](t, stream, "ExtensionService")
	if auth.Service != service.Metadata.Namespace+"/"+service.Metadata.Name || service.Spec.Protocol != "h2c" {
		t.Fatalf("%+v does not reach %+v without TLS", auth, service)
	}
	e := meshEnvoy{
		Cluster:      "extension/" + auth.Service,
		Manager:      []string{"use_remote_address: true", "normalize_path: true", "merge_slashes: true"},
		BufferLimit:  envoysBufferLimit,
		StreamWindow: envoysStreamWindow,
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
