//go:build extra

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plangate/plangate/internal/testing/testenv"
)

// composeService is a service as docker-compose config prints it.
type composeService struct {
	Environment map[string]string
	Profiles    []string
	Volumes     []struct{ Type, Source, Target string }
	Ports       []struct {
		HostIP string `json:"host_ip"`
		Target int
	}
}

func composeServices(t *testing.T) map[string]composeService {
	cmd := exec.Command(testenv.Tool(t, "docker-compose"), "--profile", "*", "config", "--format", "json")
	cmd.Dir = testenv.Root(t)
	var project struct{ Services map[string]composeService }
	err := json.Unmarshal([]byte(testenv.Output(t, cmd)), &project)
	if err != nil {
		t.Fatal(err)
	}
	return project.Services
}

// mounted returns the file of the repository that a container sees at a path.
func (s composeService) mounted(t *testing.T, path string) string {
	t.Helper()
	for _, volume := range s.Volumes {
		rest, found := strings.CutPrefix(path, volume.Target)
		if found && volume.Type == "bind" {
			return filepath.Join(volume.Source, rest)
		}
	}
	t.Fatalf("nothing is mounted at %s", path)
	return ""
}

func TestExtraComposeMountsFilesThatLoad(t *testing.T) {
	services := composeServices(t)
	// The image reads its config from this path.
	file := services["envoy"].mounted(t, "/etc/envoy/envoy.yaml")
	testenv.Output(t, exec.Command(testenv.Tool(t, "envoy"), "--mode", "validate", "-c", file))
	config, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"plangate-1", "plangate-2"} {
		settings := services[name].Environment
		testenv.Output(t, testenv.Command(t, "check", "--policy", services[name].mounted(t, settings["PLANGATE_POLICY"])))
		contains(t, string(config), fmt.Sprintf("{address: %q, port_value: %s}", name, strings.TrimPrefix(settings["PLANGATE_GRPC"], "0.0.0.0:")))
	}
	var listeners []string
	for _, port := range services["envoy"].Ports {
		contains(t, string(config), fmt.Sprintf(`{address: "0.0.0.0", port_value: %d}`, port.Target))
		listeners = append(listeners, fmt.Sprint("envoy:", port.Target))
	}
	equal(t, testenv.ExternalStack, services["e2e"].Environment[testenv.ExternalStack], strings.Join(listeners, " "))
}

func TestExtraComposeGivesEveryPlangateTheSameBooks(t *testing.T) {
	services := composeServices(t)
	database := services["postgres"].Environment
	for _, name := range []string{"plangate-1", "plangate-2", "envoy-module"} {
		settings := services[name].Environment
		contains(t, settings["PLANGATE_BOOKS"], fmt.Sprintf("postgres://%s@postgres:5432/%[1]s?", database["POSTGRES_USER"]))
		equal(t, name+"'s password", settings["PGPASSWORD"], database["POSTGRES_PASSWORD"])
	}
	equal(t, "where PostgreSQL keeps its data", services["postgres"].Volumes[0].Type, "volume")
}

// An editor saves a new file under the old name. A container sees that only if the folder is mounted.
func TestExtraComposeShowsAnEditedPolicy(t *testing.T) {
	replica := composeServices(t)["plangate-1"]
	folder := replica.mounted(t, filepath.Dir(replica.Environment["PLANGATE_POLICY"]))
	equal(t, "the folder that is mounted", folder, testenv.Root(t))
}

func TestExtraComposePublishesOnLoopbackOnly(t *testing.T) {
	published := 0
	for name, service := range composeServices(t) {
		for _, port := range service.Ports {
			published++
			equal(t, name+"'s address", port.HostIP, "127.0.0.1")
		}
	}
	between(t, "published ports", published, 3, 7)
}
