//go:build extra

package deploy

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/plangate/plangate/internal/testing/testenv"
)

type deployment struct {
	Spec struct {
		Template struct{ Spec podSpec }
	}
}

type podSpec struct {
	Security struct {
		NonRoot bool `yaml:"runAsNonRoot"`
	} `yaml:"securityContext"`
	Containers []container
	Volumes    []volume
}

type volume struct {
	Name   string
	Secret struct {
		Name string `yaml:"secretName"`
	}
	ConfigMap struct{ Name string } `yaml:"configMap"`
}

type container struct {
	Args []string
	Env  []struct {
		Name string
		From struct {
			Secret struct{ Name, Key string } `yaml:"secretKeyRef"`
		} `yaml:"valueFrom"`
	}
	Ports []struct {
		Name   string
		Number int `yaml:"containerPort"`
	}
	Mounts []struct {
		Name string
		Path string `yaml:"mountPath"`
	} `yaml:"volumeMounts"`
	Startup   probe `yaml:"startupProbe"`
	Liveness  probe `yaml:"livenessProbe"`
	Readiness probe `yaml:"readinessProbe"`
	Security  struct {
		ReadOnly     bool  `yaml:"readOnlyRootFilesystem"`
		Escalates    *bool `yaml:"allowPrivilegeEscalation"`
		Capabilities struct{ Drop []string }
	} `yaml:"securityContext"`
}

type probe struct {
	Get struct{ Path, Port string } `yaml:"httpGet"`
}

// secrets are a namespace's Secrets and ConfigMaps, by name and key.
type secrets map[string]map[string]string

// add takes the Secret that the chart makes for the policy.
func (own secrets) add(t *testing.T, stream string) {
	policy := testenv.Manifest[struct {
		Metadata struct{ Name string }
		Data     map[string]string `yaml:"stringData"`
	}](t, stream, "Secret")
	own[policy.Metadata.Name] = policy.Data
}

// startPod runs the chart's container as a process, with its volumes in folders
// and its ports on loopback. Once the probes pass, it returns each port's address.
func startPod(t *testing.T, values string, own secrets) map[string]string {
	t.Helper()
	stream := render(t, values)
	if strings.Contains(stream, "\nkind: Secret\n") {
		own.add(t, stream)
	}
	pod := testenv.Manifest[deployment](t, stream, "Deployment").Spec.Template.Spec
	c := pod.Containers[0]
	addresses := map[string]string{}
	var moves []string
	for _, port := range c.Ports {
		addresses[port.Name] = testenv.Loopback(testenv.FreePort())
		moves = append(moves, fmt.Sprint("=:", port.Number), "="+addresses[port.Name])
	}
	for _, mount := range c.Mounts {
		dir := t.TempDir()
		source := pod.Volumes[slices.IndexFunc(pod.Volumes, func(v volume) bool { return v.Name == mount.Name })]
		for key, content := range own[source.Secret.Name+source.ConfigMap.Name] {
			err := os.WriteFile(filepath.Join(dir, key), []byte(content), 0o400)
			if err != nil {
				t.Fatal(err)
			}
		}
		moves = append(moves, mount.Path+"/", dir+"/")
	}
	cmd := testenv.Command(t)
	for _, arg := range c.Args {
		cmd.Args = append(cmd.Args, strings.NewReplacer(moves...).Replace(arg))
	}
	for _, variable := range c.Env {
		cmd.Env = append(cmd.Env, variable.Name+"="+own[variable.From.Secret.Name][variable.From.Secret.Key])
	}
	process := testenv.Start(t, cmd)
	for _, p := range []probe{c.Startup, c.Liveness, c.Readiness} {
		process.Await(t, func() bool {
			status, _ := testenv.Get("http://" + addresses[p.Get.Port] + p.Get.Path)
			return status == 200
		})
	}
	return addresses
}

const onePerHour = `
policy: |
  plans: {pro: {limits: 1/h}}
  keys: {static: {key: "${ACME_KEY}", plan: pro}}
env: [{name: ACME_KEY, valueFrom: {secretKeyRef: {name: keys, key: acme}}}]
`

var acmeKey = map[string]string{"acme": "acme-key"}

// ask returns the status that Envoy would give a request with acmeKey.
func ask(t *testing.T, address string, transport credentials.TransportCredentials) (int, error) {
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(transport))
	if err != nil {
		return 0, err
	}
	request := &authv3.AttributeContext_HttpRequest{Method: "GET", Path: "/", Headers: map[string]string{"x-api-key": acmeKey["acme"]}}
	reply, err := authv3.NewAuthorizationClient(conn).Check(t.Context(),
		&authv3.CheckRequest{Attributes: &authv3.AttributeContext{Request: &authv3.AttributeContext_Request{Http: request}}})
	return cmp.Or(int(reply.GetDeniedResponse().GetStatus().GetCode()), 200), errors.Join(err, conn.Close())
}

func expectOneAdmitted(t *testing.T, first, second map[string]string, transport credentials.TransportCredentials) {
	t.Helper()
	admitted, firstErr := ask(t, first["grpc"], transport)
	refused, secondErr := ask(t, second["grpc"], transport)
	err := errors.Join(firstErr, secondErr)
	if err != nil || admitted != 200 || refused != 429 {
		t.Errorf("statuses %d and %d, want 200 and 429: %v", admitted, refused, err)
	}
}

func TestExtraDefaultPodBecomesReady(t *testing.T) { startPod(t, "", secrets{}) }

func TestExtraPodServesDescriptorFilesAlone(t *testing.T) {
	pod := startPod(t, "{policy: '', descriptorsConfigMap: files}",
		secrets{"files": {"edge.yaml": "{domain: edge, descriptors: [{key: user, rate_limit: {unit: day, requests_per_unit: 1}}]}"}})
	_, metrics := testenv.Get("http://" + pod["http-admin"] + "/metrics")
	if !strings.Contains(metrics, "ratelimit_service_config_load_success 1") {
		t.Error("the files are not loaded")
	}
	status, err := ask(t, pod["grpc"], insecure.NewCredentials())
	if status != 503 {
		t.Errorf("a policy answers with %d, %v", status, err)
	}
}

func TestExtraPodOnSQLiteLimits(t *testing.T) {
	pod := startPod(t, onePerHour+"store: {url: 'sqlite:/data/plangate.db', claim: data}", secrets{"keys": acmeKey})
	expectOneAdmitted(t, pod, pod, insecure.NewCredentials())
}

func TestExtraPodsShareARedisNamedInASecret(t *testing.T) {
	own := secrets{"keys": acmeKey, "redis": {"url": testenv.StartRedis(t).URL()}}
	values := onePerHour + "replicas: 2\nstore: {urlSecret: {name: redis}}"
	expectOneAdmitted(t, startPod(t, values, own), startPod(t, values, own), insecure.NewCredentials())
}

func TestExtraPodTakesItsPasswordAndCertificatesFromSecrets(t *testing.T) {
	certs, port := testenv.NewCerts(t), testenv.FreePort()
	testenv.StartRedis(t, "--requirepass", "hunter2", "--tls-port", fmt.Sprint(port),
		"--tls-cert-file", certs.Cert, "--tls-key-file", certs.Key, "--tls-auth-clients", "no")
	files := map[string]string{}
	for key, path := range map[string]string{"ca.crt": certs.CA, "tls.crt": certs.Cert, "tls.key": certs.Key} {
		content, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		files[key] = string(content)
	}
	pod := startPod(t, onePerHour+fmt.Sprintf(`
store: {url: "rediss://%s", passwordSecret: {name: redis}, caSecret: {name: tls}}
grpcTLS: {secret: tls, verifyClients: true}`, testenv.Loopback(port)),
		secrets{"keys": acmeKey, "redis": {"password": "hunter2\n"}, "tls": files})

	_, err := ask(t, pod["grpc"], credentials.NewTLS(&tls.Config{RootCAs: certs.Pool}))
	if err == nil {
		t.Error("a client without a certificate got in")
	}
	own, err := tls.LoadX509KeyPair(certs.Cert, certs.Key)
	if err != nil {
		t.Fatal(err)
	}
	expectOneAdmitted(t, pod, pod, credentials.NewTLS(&tls.Config{RootCAs: certs.Pool, Certificates: []tls.Certificate{own}}))
}
