//go:build extra

package deploy

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/plangate/plangate/internal/testing/testenv"
)

const chart = "helm/plangate"

func helmTemplate(t *testing.T, values string, args ...string) *exec.Cmd {
	args = append([]string{"template", "plangate", chart, "--namespace", "plangate", "--values", testenv.WriteFile(t, "values.yaml", values)}, args...)
	return exec.Command(testenv.Tool(t, "helm"), args...)
}

func render(t *testing.T, values string, args ...string) string {
	t.Helper()
	return testenv.Output(t, helmTemplate(t, values, args...))
}

const everyValue = `
image: {repository: registry.example/plangate, tag: "1.0", pullSecrets: [{name: pull}]}
replicas: 3
policyConfigMap: limits
descriptorsConfigMap: files
store: {url: "rediss://limiter@redis:6379", passwordSecret: {name: redis}, caSecret: {name: redis-ca}}
books: {urlSecret: {name: postgres}}
adminTokenSecret: {name: admin}
grpcTLS: {secret: tls, verifyClients: true}
networkPolicy: {adminFrom: [{namespaceSelector: {matchLabels: {team: monitoring}}}]}
serviceMonitor: {enabled: true, labels: {release: prometheus}}
disruptionBudget: {maxUnavailable: 25%}
extraArgs: [--log-level=debug]
env: [{name: ACME_KEY, valueFrom: {secretKeyRef: {name: keys, key: acme}}}]
envFrom: [{secretRef: {name: keys}}]
extraVolumes: [{name: jwks, configMap: {name: jwks}}]
extraVolumeMounts: [{name: jwks, mountPath: /etc/jwks}]
podSecurityContext: null
podLabels: {team: api, version: "1"}
podAnnotations: {note: "a: b"}
nodeSelector: {pool: edge}
tolerations: [{key: edge, operator: Exists}]
affinity: {nodeAffinity: {}}
priorityClassName: high
`

func TestExtraChartFitsKubernetes(t *testing.T) {
	testenv.Output(t, exec.Command(testenv.Tool(t, "helm"), "lint", "--strict", chart))
	stream := render(t, "") + render(t, everyValue) + render(t, "store: {url: 'sqlite:/data/plangate.db', claim: data}")
	for _, dir := range controlPlanes {
		stream += render(t, "", "--values", dir+"/values.yaml")
	}
	expectValid(t, stream, "Deployment/plangate\n", "Service/plangate\n", "Secret/plangate-policy\n",
		"PodDisruptionBudget/plangate\n", "NetworkPolicy/plangate\n", "ServiceMonitor/plangate\n")
}

func TestExtraChartRefuses(t *testing.T) {
	for values, want := range map[string]string{
		"replicas: 2": "on the memory store each would count alone",
		"{replicas: 2, store: {url: ' Memory '}}":                 "on the memory store each would count alone",
		"{replicas: 2, store: {url: ''}}":                         "on the memory store each would count alone",
		"{replicas: 2, store: {url: 'sqlite:/data/a', claim: c}}": "on the sqlite store each would count alone",
		"store: {url: 'sqlite:/data/a'}":                          "SQLite needs a volume",
		"store: {url: 'sqlite:a', claim: c}":                      "SQLite needs a volume",
		"store: {url: 'redis://:hunter2@redis'}":                  "store.url has a password",
		"store: {url: 'redis+sentinel://s?password=hunter2'}":     "store.url has a password",
		"store: {url: 'redis://redis', urlSecret: {name: s}}":     "not both",
		"store: {passwordSecret: {name: s}}":                      "are for Redis",
		"extraArgs: [--admin-token=hunter2]":                      "extraArgs cannot have --admin-token",
		"extraArgs: [--store, memory]":                            "extraArgs cannot have --store",
		"extraArgs: ['--books=postgres://u:hunter2@db']":          "extraArgs cannot have --books",
		"books: {url: 'postgres://db'}":                           "url",
		"{policyConfigMap: a, policySecret: b}":                   "not both",
		"store: {url: 'redis:6379'}":                              "redis://HOST:PORT",
		"policy: ''":                                              "policy is empty",
		"grpcTLS: {verifyClients: true}":                          "needs grpcTLS.secret",
		"networkPolicy: {grpcFrom: []}":                           "grpcFrom is empty",
		"serviceMonitor: {enabled: true}":                         "would keep Prometheus out",
		"replicaCount: 2":                                         "replicaCount",
	} {
		output, err := helmTemplate(t, values).CombinedOutput()
		if err == nil || !strings.Contains(string(output), want) || strings.Contains(string(output), "hunter2") {
			t.Errorf("%s: want a refusal with %q and no secret, got %v:\n%.400s", values, want, err, output)
		}
	}
}

func TestExtraChartGivesAStoppingPodTimeToFinish(t *testing.T) {
	contains(t, render(t, ""), "--finish=600s", "terminationGracePeriodSeconds: 620")
	contains(t, render(t, "finishSeconds: 0"), "--finish=0s", "terminationGracePeriodSeconds: 20")
	contains(t, render(t, "store: {url: 'sqlite:/data/a', claim: c}"), "--finish=15s", "terminationGracePeriodSeconds: 35")
}

func TestExtraChartTakesTheBooksFromASecret(t *testing.T) {
	contains(t, render(t, everyValue), "- name: PLANGATE_BOOKS\n", `secretKeyRef: {"key":"url","name":"postgres"}`)
	if strings.Contains(render(t, ""), "PLANGATE_BOOKS") {
		t.Error("the default values name some books")
	}
}

func TestExtraChartIsLockedDown(t *testing.T) {
	for _, values := range []string{"", everyValue} {
		pod := testenv.Manifest[deployment](t, render(t, values), "Deployment").Spec.Template.Spec
		container := pod.Containers[0].Security
		if !pod.Security.NonRoot || !container.ReadOnly || container.Escalates == nil || *container.Escalates ||
			strings.Join(container.Capabilities.Drop, " ") != "ALL" {
			t.Errorf("the pod is not restricted: %+v, %+v", pod.Security, container)
		}
	}
	rules := testenv.Manifest[struct {
		Spec struct {
			Ingress []struct {
				Ports []struct{ Port int }
				From  []struct{}
			}
		}
	}](t, render(t, ""), "NetworkPolicy").Spec.Ingress
	if len(rules) != 1 || len(rules[0].From) != 1 || len(rules[0].Ports) != 1 || rules[0].Ports[0].Port != 8081 {
		t.Errorf("by default only named pods may call, and only gRPC; got %+v", rules)
	}
}
