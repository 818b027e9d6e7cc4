//go:build extra

package deploy

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plangate/plangate/internal/testing/testenv"
)

// cluster is a Kubernetes API server on loopback. It has no nodes and no controllers.
type cluster struct{ kubeconfig, cacheDir string }

func startCluster(t *testing.T) cluster {
	etcdPort := testenv.FreePort()
	etcd, peers := "http://"+testenv.Loopback(etcdPort), "http://"+testenv.Loopback(etcdPort+1)
	testenv.Start(t, exec.Command(testenv.Tool(t, "etcd"), "--data-dir", t.TempDir(),
		"--listen-client-urls", etcd, "--advertise-client-urls", etcd,
		"--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers, "--initial-cluster", "default="+peers))

	certs, port, token := testenv.NewCerts(t), testenv.FreePort(), rand.Text()
	server := testenv.Start(t, exec.Command(testenv.Tool(t, "kube-apiserver"), "--etcd-servers", etcd,
		"--bind-address", "127.0.0.1", "--secure-port", fmt.Sprint(port),
		// It may advertise loopback only if it publishes no endpoint of its own.
		"--advertise-address", "127.0.0.1", "--endpoint-reconciler-type", "none",
		"--tls-cert-file", certs.Cert, "--tls-private-key-file", certs.Key,
		"--token-auth-file", testenv.WriteFile(t, "tokens.csv", token+",admin,admin,system:masters\n"),
		"--service-account-key-file", certs.Cert, "--service-account-signing-key-file", certs.Key,
		"--service-account-issuer", "https://localhost", "--service-cluster-ip-range", "10.96.0.0/24"))

	c := cluster{cacheDir: t.TempDir(), kubeconfig: testenv.WriteFile(t, "kubeconfig", fmt.Sprintf(`
clusters: [{name: test, cluster: {server: "https://%s", certificate-authority: %q}}]
users: [{name: test, user: {token: %q}}]
contexts: [{name: test, context: {cluster: test, user: test}}]
current-context: test`, testenv.Loopback(port), certs.CA, token))}
	server.Await(t, func() bool { return c.command(t, "kubectl", "get", "--raw", "/readyz").Run() == nil })
	return c
}

// command runs kubectl or helm on this cluster, whatever others the user has.
func (c cluster) command(t *testing.T, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(testenv.Tool(t, program), append([]string{"--kubeconfig", c.kubeconfig}, args...)...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + c.cacheDir}
	return cmd
}

func (c cluster) kubectl(t *testing.T, args ...string) string {
	t.Helper()
	return testenv.Output(t, c.command(t, "kubectl", args...))
}

// apply gives a stream to kubectl apply, and returns all that it printed.
func (c cluster) apply(t *testing.T, stream string, args ...string) (string, error) {
	cmd := c.command(t, "kubectl", append([]string{"apply", "--filename", "-"}, args...)...)
	cmd.Stdin = strings.NewReader(stream)
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func (c cluster) mustApply(t *testing.T, stream string, args ...string) string {
	t.Helper()
	output, err := c.apply(t, stream, args...)
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return output
}

// definitions are files of CRDs, by the module that has them. validate/go.mod gives the versions.
var definitions = map[string]string{
	"istio.io/api":                      "kubernetes/customresourcedefinitions.gen.yaml",
	"github.com/projectcontour/contour": "examples/contour/01-crds.yaml",
	"github.com/envoyproxy/gateway":     "charts/gateway-helm/charts/crds/crds/generated/gateway.envoyproxy.io_envoypatchpolicies.yaml",
	"sigs.k8s.io/gateway-api":           "config/crd/standard/gateway.networking.k8s.io_gateways.yaml",
}

// serviceMonitors stands in for a CRD that the Prometheus Operator's module of types lacks.
const serviceMonitors = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: servicemonitors.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  scope: Namespaced
  names: {kind: ServiceMonitor, plural: servicemonitors}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`

func (c cluster) addDefinitions(t *testing.T) {
	for module, file := range definitions {
		var downloaded struct{ Dir string }
		report := testenv.Output(t, exec.Command("go", "mod", "download", "-C", "validate", "-json", module))
		err := json.Unmarshal([]byte(report), &downloaded)
		if err != nil {
			t.Fatal(err)
		}
		c.kubectl(t, "create", "--filename", filepath.Join(downloaded.Dir, file))
	}
	c.mustApply(t, serviceMonitors)
	c.kubectl(t, "wait", "crd", "--all", "--for", "condition=Established", "--timeout", testenv.Patience.String())
}

func TestExtraOnAnAPIServer(t *testing.T) {
	c := startCluster(t)
	c.addDefinitions(t)
	for _, namespace := range []string{"plangate", "istio-system", "123"} {
		c.kubectl(t, "create", "namespace", namespace)
	}
	// The server then warns of a Deployment whose pods would have more rights than they need.
	c.kubectl(t, "label", "namespace", "plangate", "pod-security.kubernetes.io/warn=restricted")

	t.Run("values", c.testValues)
	t.Run("release names", c.testReleaseNames)
	t.Run("policies", c.testPolicies)
	t.Run("manifests", c.testManifests)
	t.Run("listeners", c.testUnpatchedListenersAreRefused)
}

func (c cluster) install(t *testing.T, release string, args ...string) {
	t.Helper()
	args = append([]string{"upgrade", "--install", release, chart, "--namespace", "plangate"}, args...)
	output, err := c.command(t, "helm", args...).CombinedOutput()
	if err != nil || strings.Contains(strings.ToLower(string(output)), "warning") {
		t.Fatalf("%s: %v\n%s", release, err, output)
	}
}

// Each is an upgrade of the one before.
func (c cluster) testValues(t *testing.T) {
	c.install(t, "plangate")
	c.install(t, "plangate", "--values", testenv.WriteFile(t, "values.yaml", everyValue))
	c.install(t, "plangate", "--set", "store.url=sqlite:/data/plangate.db,store.claim=data")
	for _, dir := range controlPlanes {
		c.install(t, "plangate", "--values", dir+"/values.yaml")
	}
}

func (c cluster) testReleaseNames(t *testing.T) {
	longest := strings.Repeat("a", 53)
	for release, service := range map[string]string{
		"1gate":     "plangate-1gate",
		"123":       "plangate-123",
		"1plangate": "plangate-1plangate",
		"api.v2":    "api-v2-plangate",
		"true":      "true-plangate",
		longest:     longest + "-plangate",
	} {
		c.install(t, release)
		c.kubectl(t, "get", "service", service, "--namespace", "plangate")
	}
}

// largestPolicy returns a policy of 1 MiB, all that a Secret holds, with as many keys as fit.
func largestPolicy(key func() string) string {
	const size = 1 << 20
	var policy strings.Builder
	policy.WriteString("plans: {pro: {limits: 1/h}}\nkeys:\n  static:\n")
	for i := 0; policy.Len() < size-200; i++ {
		fmt.Fprintf(&policy, "    - {%s, plan: pro, account: customer-%d}\n", key(), i)
	}
	return policy.String() + strings.Repeat("#", size-policy.Len())
}

func (c cluster) expectMounted(t *testing.T, release, policy string) {
	t.Helper()
	get := func(object, path string) string {
		return c.kubectl(t, "get", object, "--namespace", "plangate", "--output", "jsonpath="+path)
	}
	secret := get("deployment/"+release+"-plangate", `{..volumes[?(@.name=="policy")].secret.secretName}`)
	if get("secret/"+secret, `{.data.plangate\.yaml}`) != base64.StdEncoding.EncodeToString([]byte(policy)) {
		t.Errorf("the pods would not get the policy that starts %.40q", policy)
	}
}

func (c cluster) testPolicies(t *testing.T) {
	hashedKeys := largestPolicy(func() string { return fmt.Sprintf("sha256: %x", sha256.Sum256([]byte(rand.Text()))) })
	savedOnWindows := "\ufeff# \"größer\" \\ 👋 {{ x }}\r\n---\r\nplans: {pro: {limits: 1/h}}\r\n"
	for _, policy := range []string{hashedKeys, savedOnWindows} {
		file := testenv.WriteFile(t, "plangate.yaml", policy)
		testenv.Output(t, testenv.Command(t, "check", file))
		c.install(t, "large", "--set-file", "policy="+file)
		c.expectMounted(t, "large", policy)
	}

	// Helm cannot compress these enough to keep them. The commands are those of docs/kubernetes.md.
	for range 2 {
		policy := largestPolicy(func() string { return "key: " + rand.Text() + rand.Text() + rand.Text() })
		secret := c.kubectl(t, "--namespace", "plangate", "create", "secret", "generic", "policy",
			"--from-file", testenv.WriteFile(t, "plangate.yaml", policy), "--dry-run=client", "--output", "yaml")
		c.mustApply(t, secret, "--server-side")
		c.install(t, "large", "--set", "policySecret=policy")
		c.expectMounted(t, "large", policy)
	}
}

func (c cluster) testManifests(t *testing.T) {
	stream := meshManifests(t)
	contains(t, c.mustApply(t, stream, "--warnings-as-errors"),
		"envoyfilter.networking.istio.io/plangate-ingressgateway created",
		"envoypatchpolicy.gateway.envoyproxy.io/plangate-eg created",
		"extensionservice.projectcontour.io/plangate created", "httpproxy.projectcontour.io/api created")

	// The server does check values.
	output, _ := c.apply(t, strings.NewReplacer(
		"operation: MERGE", "operation: MELT",
		"op: add", "op: append",
		"protocol: h2c", "protocol: grpc",
		"responseTimeout: 2s", "responseTimeout: soon",
	).Replace(stream))
	contains(t, output, `Unsupported value: "MELT"`, `Unsupported value: "append"`, `Unsupported value: "grpc"`, `Invalid value: "soon"`)
}

func (c cluster) testUnpatchedListenersAreRefused(t *testing.T) {
	const policy = "plans: {pro: {limits: 1/h}}"
	c.mustApply(t, printed(t, "envoy-gateway", policy, "--gateway", "default/named", "--listener", "web"))
	c.mustApply(t, printed(t, "envoy-gateway", policy, "--gateway-class", "merged", "--listener", "tcp-80"))
	try := func(name, class, listeners string) string {
		output, _ := c.apply(t, fmt.Sprintf(`
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: %s, namespace: default}
spec: {gatewayClassName: %s, listeners: [%s]}`, name, class, listeners), "--dry-run=server")
		return output
	}
	const (
		web      = "{name: web, port: 80, protocol: HTTP}"
		samePort = "{name: docs, port: 80, protocol: HTTP, hostname: docs.example.com}"
		secure   = "{name: secure, port: 443, protocol: HTTPS, tls: {certificateRefs: [{name: tls}]}}"
		notHTTP  = "{name: database, port: 5432, protocol: TCP}"
	)
	testenv.Eventually(t, "the admission policies are in force", func() bool {
		return strings.Contains(try("any", "merged", secure), "plangate would not limit the listener secure")
	})
	contains(t, try("named", "eg", web+","+secure), "plangate would not limit the listener secure")
	contains(t, try("named", "eg", samePort+","+web), "plangate would not limit the listener docs")

	contains(t, try("named", "eg", web+","+samePort+","+notHTTP), "created")
	contains(t, try("any", "merged", samePort), "created")
	contains(t, try("other", "eg", secure), "created")
}
