package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/plangate/plangate/envoy"
)

// envoyMeshFlags describe a mesh's manifests.
type envoyMeshFlags struct {
	For          string `group:"A mesh" enum:",istio,envoy-gateway,contour" default:"" placeholder:"MESH" help:"Print the manifests for istio, envoy-gateway or contour."`
	Gateway      string `group:"A mesh" placeholder:"NAMESPACE/NAME" help:"The Istio gateway's Deployment, the Gateway or the HTTPProxy (default: istio-system/istio-ingressgateway, default/eg or default/api)."`
	Selector     string `group:"A mesh" placeholder:"KEY=VALUE" help:"A label of the Istio gateway's pods (default: the one that Istio gives a gateway of that name)."`
	GatewayClass string `group:"A mesh" placeholder:"NAME" help:"The GatewayClass, where Envoy Gateway has mergeGateways set."`
	OutDir       string `group:"A mesh" placeholder:"DIR" help:"Write the manifests as files in this folder."`
}

func (cmd *envoyCommand) printManifests(c *console) error {
	options := envoy.MeshOptions{
		Mesh:         envoy.Mesh(cmd.For),
		Door:         envoy.Door(cmd.Door),
		Gateway:      cmd.Gateway,
		Selector:     cmd.Selector,
		Listeners:    cmd.Listener,
		GatewayClass: cmd.GatewayClass,
		Service:      cmd.service(),
	}
	err := options.Validate()
	if err != nil {
		return usageError{err}
	}
	policy, err := cmd.load()
	if err != nil {
		return err
	}
	files, notes, err := envoy.Manifests(policy, options)
	if err != nil {
		return err
	}
	c.printNotes(notes)
	if cmd.OutDir != "" {
		return writeManifests(cmd.OutDir, files)
	}
	for _, file := range files {
		if !file.ByHand {
			c.printf("---\n%s", file.Text)
			continue
		}
		// As a comment, it leaves the stream fit for kubectl apply.
		c.printf("# %s, which kubectl does not apply:\n#\n", file.Name)
		for line := range strings.Lines(file.Text) {
			c.printf("#   %s", line)
		}
		c.printf("\n")
		c.printNotes([]string{fmt.Sprintf("%s is printed as a comment, to be added by hand.", file.Name)})
	}
	return nil
}

func writeManifests(dir string, files []envoy.Manifest) error {
	err := os.MkdirAll(dir, 0o755)
	if err != nil {
		return err
	}
	for _, file := range files {
		err := os.WriteFile(filepath.Join(dir, file.Name), []byte(file.Text), 0o644)
		if err != nil {
			return err
		}
	}
	return nil
}
