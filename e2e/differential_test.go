//go:build peer

package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	rlsconf "github.com/envoyproxy/go-control-plane/ratelimit/config/ratelimit/v3"
	"go.yaml.in/yaml/v4"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/internal/testing/testenv/controller"
)

var (
	peerProgram   = flag.String("peer", "", "the path of envoyproxy/ratelimit's program")
	peerVariables = flag.String("peer-variables", "", "more variables for both services: NAME=VALUE, with spaces between")
	peerConfigs   = flag.String("peer-configs", "", "a folder of Envoy Gateway's published configs, to compare on those too")
	peerSeed      = flag.Uint64("peer-seed", 1, "the seed of the first round")
	peerRounds    = flag.Uint64("peer-rounds", 5, "rounds of the differential run")
)

const (
	domainsInRound = 32
	callsInDomain  = 40
)

// TestDifferential starts plangate and envoyproxy/ratelimit from one set of variables,
// and sends both the same configs and calls.
//
// The peer charges what it refuses and plangate does not, so their counts part at the
// first refusal. In half of the domains, the calls therefore end there. In the other
// half, the peer is not sent the calls that plangate refuses, and must still agree.
func TestDifferential(t *testing.T) {
	if *peerProgram == "" {
		t.Fatal("needs -peer; see docs/migrating.md")
	}
	compare := func(name string, domains func(*testing.T, uint64) []*generator, serve func(*testing.T, []*generator) []string) {
		counts := map[string]int{}
		for seed := *peerSeed; seed < *peerSeed+*peerRounds && !t.Failed(); seed++ {
			t.Run(fmt.Sprint(name, ", seed ", seed), func(t *testing.T) {
				generators := domains(t, seed)
				differentialRound(t, generators, serve(t, generators), counts)
			})
		}
		t.Log(name, counts)
		if counts["replies compared"] == 0 || counts["of which without room"] == 0 {
			t.Error("too little was compared")
		}
	}
	compare("files", generatedDomains, serveAsFiles)
	compare("xDS", generatedDomains, serveOverXDS)
	if *peerConfigs != "" {
		compare("published configs over xDS", publishedDomains, serveOverXDS)
	}
}

func newGenerator(seed uint64, index int, f flavour) *generator {
	return &generator{Rand: rand.New(rand.NewPCG(seed, uint64(index))), domain: fmt.Sprint("d", index), flavour: f}
}

func generatedDomains(_ *testing.T, seed uint64) (generators []*generator) {
	for i := range domainsInRound {
		g := newGenerator(seed, i, flavour(i)%generatedFlavours)
		g.config = g.file()
		generators = append(generators, g)
	}
	return generators
}

// publishedDomains reads each YAML document that has descriptors. Many have one domain, so it renames them.
func publishedDomains(t *testing.T, seed uint64) (generators []*generator) {
	paths, err := filepath.Glob(filepath.Join(*peerConfigs, "*.yaml"))
	noError(t, err)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		noError(t, err)
		for document := range strings.SplitSeq(string(text), "\n---") {
			var fields any
			noError(t, yaml.Unmarshal([]byte(document), &fields))
			config, _ := fields.(fileFields)
			if config["descriptors"] == nil {
				continue
			}
			g := newGenerator(seed, len(generators), published)
			config["domain"] = g.domain
			g.config, err = json.Marshal(config)
			noError(t, err)
			g.addPaths(nil, resourceOf(t, g).GetDescriptors())
			generators = append(generators, g)
		}
	}
	return generators
}

// resourceOf drops the fields that xDS lacks.
func resourceOf(t *testing.T, g *generator) *rlsconf.RateLimitConfig {
	resource := new(rlsconf.RateLimitConfig)
	noError(t, protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(g.config, resource))
	resource.Name = g.domain
	return resource
}

// serveAsFiles returns the variables that lead to the configs.
func serveAsFiles(t *testing.T, generators []*generator) []string {
	root := testenv.PublicDir(t)
	for _, g := range generators {
		testenv.WritePublicFile(t, filepath.Join(root, "config", g.domain+".yaml"), string(g.config))
	}
	return []string{"RUNTIME_ROOT=" + root, "RUNTIME_WATCH_ROOT=false"}
}

// serveOverXDS returns the variables that lead to the configs.
func serveOverXDS(t *testing.T, generators []*generator) []string {
	var resources []*rlsconf.RateLimitConfig
	for _, g := range generators {
		resources = append(resources, resourceOf(t, g))
	}
	address := testenv.Loopback(testenv.FreePort())
	controller.Start(t, address, nil).Set("1", resources...)
	return []string{"CONFIG_TYPE=GRPC_XDS_SOTW", "CONFIG_GRPC_XDS_SERVER_URL=" + address, "CONFIG_GRPC_XDS_NODE_ID=" + controller.NodeID}
}
