package envoy

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/plangate/plangate/plans"
)

// Mesh is a control plane that configures Envoy from Kubernetes resources.
type Mesh string

// The meshes.
const (
	Istio        Mesh = "istio"
	EnvoyGateway Mesh = "envoy-gateway"
	Contour      Mesh = "contour"
)

// MeshOptions say where plangate and the gateway are. An empty field takes the
// names that the mesh's and the chart's own instructions give.
type MeshOptions struct {
	Mesh Mesh
	// Gateway is NAMESPACE/NAME: of an Istio gateway, whose pods have the label
	// istio: NAME, of a Gateway, or of an HTTPProxy.
	Gateway string
	// Selector is KEY=VALUE, a label of an Istio gateway's pods in place of that one.
	Selector string
	// Listeners are those of an Envoy Gateway's Gateway.
	Listeners []string
	// Service has at most one replica: plangate's Kubernetes Service, by its DNS name.
	Service Service
}

// Manifest is one file for a mesh.
type Manifest struct {
	Name, Text string
	// ByHand says that the file is not for kubectl apply. Its first line says where it goes.
	ByHand bool
}

var defaultGateways = map[Mesh]string{
	Istio:        "istio-system/ingressgateway",
	EnvoyGateway: "default/eg",
	Contour:      "default/api",
}

var defaultService = Address{Host: "plangate.plangate.svc.cluster.local", Port: 8081}

// objectName is a Kubernetes object's place.
type objectName struct{ Namespace, Name string }

// meshConfig is the data of the meshes' templates.
type meshConfig struct {
	wiring
	Gateway, Service objectName
	// ServiceAddress has the Service's whole DNS name.
	ServiceAddress Address
	// LabelKey and LabelValue select an Istio gateway's pods.
	LabelKey, LabelValue string
	// Listeners are Envoy's names for an Envoy Gateway's listeners.
	Listeners []string
	Clusters  []addedCluster
}

// addedCluster is a cluster that a patch adds. Its text is a YAML map.
type addedCluster struct{ Name, Text string }

// Manifests returns the files that put a policy in front of a mesh's gateway, and
// notes on what that mesh does less well. What it cannot do at all is an error.
//
// The mesh's own resource for external authorization asks plangate. Where a policy
// needs more, a patch swaps that resource's filter for plangate's filters. Only
// these declare what they supply. So if the patch is not applied, plangate refuses
// the requests that need it, and says why.
func Manifests(policy *plans.Policy, options MeshOptions) (files []Manifest, notes []string, err error) {
	config, err := options.config(needsOf(policy))
	if err != nil {
		return nil, nil, err
	}
	err = config.checkPolicy(options.Mesh)
	if err != nil {
		return nil, nil, err
	}
	err = config.JWT.inlineKeys()
	if err != nil {
		return nil, nil, err
	}
	if config.JWT.IsRemote() {
		config.Clusters = append(config.Clusters, addedCluster{jwksCluster, config.JWT.clusterText()})
	}

	add := func(name string, byHand bool) {
		text := render(string(options.Mesh)+"/"+name, config)
		files = append(files, Manifest{Name: name + ".yaml", Text: text + "\n", ByHand: byHand})
	}
	needsPatch := cmp.Or(config.settledBy, config.bodyReadBy, config.claimsReadBy) != ""
	add("values", true)
	switch options.Mesh {
	case Istio:
		add("mesh-config", true)
		add("authorization-policy", false)
	case EnvoyGateway:
		add("security-policy", false)
	case Contour:
		add("extension-service", false)
		add("http-proxy", true)
		needsPatch = false
		if config.bodyReadBy != "" {
			notes = append(notes, fmt.Sprintf("%s reads the request's body, so Contour buffers every request to the host, "+
				"and refuses one over max_body. Serve uploads and gRPC streams from another host.", config.bodyReadBy))
		}
	}
	if needsPatch {
		add("settling", false)
	}
	return files, notes, nil
}

// checkPolicy names the first thing in the policy that a mesh cannot do.
func (c *meshConfig) checkPolicy(mesh Mesh) error {
	switch {
	case c.metadataReadBy != "":
		return fmt.Errorf("%s reads metadata, but %s asks plangate before any filter writes some", c.metadataReadBy, mesh)
	case mesh == Contour && c.settledBy != "":
		return fmt.Errorf("%s needs to know how a request ends, which Contour cannot report", c.settledBy)
	case mesh == Contour && c.claimsReadBy != "":
		return fmt.Errorf("%s needs the claims of a token, which Contour cannot pass on", c.claimsReadBy)
	}
	return nil
}

// Validate says what is wrong with the options.
func (o MeshOptions) Validate() error {
	_, err := o.config(new(needs))
	return err
}

var (
	namespacedName = regexp.MustCompile(`^([a-z0-9-]+)/([a-z0-9.-]+)$`)
	serviceName    = regexp.MustCompile(`^([a-z0-9-]+)\.([a-z0-9-]+)(\.svc(\..+)?)?$`)
	label          = regexp.MustCompile(`^([\w./-]+)=([\w.-]+)$`)
	// portName is how Envoy Gateway names a listener under its flag XDSNameSchemeV2.
	portName = regexp.MustCompile(`^tcp-\d+$`)
)

func (o MeshOptions) config(n *needs) (*meshConfig, error) {
	switch {
	case defaultGateways[o.Mesh] == "":
		return nil, fmt.Errorf("unknown mesh %q", o.Mesh)
	case o.Service.TLS != nil || len(o.Service.Replicas) > 1:
		return nil, errors.New("a mesh calls one Kubernetes Service, without TLS of plangate's own")
	case o.Selector != "" && o.Mesh != Istio:
		return nil, errors.New("a selector is only for Istio")
	case len(o.Listeners) > 0 && o.Mesh != EnvoyGateway:
		return nil, errors.New("of the meshes, only Envoy Gateway takes the names of listeners")
	}
	c := &meshConfig{wiring: newWiring(n, ExtAuthz, o.Service.Domain)}
	c.InMesh = true
	c.CarriesGRPC = true
	err := cmp.Or(c.setService(o.Service), c.setGateway(o))
	if err != nil {
		return nil, err
	}
	if o.Mesh == Istio {
		c.Cluster = fmt.Sprintf("outbound|%d||%s", c.ServiceAddress.Port, c.ServiceAddress.Host)
		c.LacksMetadataMatcher = true
	} else {
		service := Service{Replicas: []Address{c.ServiceAddress}}
		c.Clusters = []addedCluster{{serviceCluster, service.clusterText()}}
	}
	return c, nil
}

func (c *meshConfig) setService(service Service) error {
	address := defaultService
	if len(service.Replicas) > 0 {
		address = service.Replicas[0]
	}
	parts := serviceName.FindStringSubmatch(address.Host)
	if parts == nil {
		return errors.New("in a mesh the service is NAME.NAMESPACE:PORT, such as plangate.plangate:8081")
	}
	c.Service = objectName{Name: parts[1], Namespace: parts[2]}
	if parts[4] == "" {
		address.Host = parts[1] + "." + parts[2] + ".svc.cluster.local"
	}
	c.ServiceAddress = address
	c.Authority = address.Host
	return nil
}

func (c *meshConfig) setGateway(o MeshOptions) error {
	gateway := cmp.Or(o.Gateway, defaultGateways[o.Mesh])
	parts := namespacedName.FindStringSubmatch(gateway)
	if parts == nil {
		return fmt.Errorf("the gateway is NAMESPACE/NAME, such as %s", defaultGateways[o.Mesh])
	}
	c.Gateway = objectName{Namespace: parts[1], Name: parts[2]}

	selector := label.FindStringSubmatch(cmp.Or(o.Selector, "istio="+c.Gateway.Name))
	if selector == nil {
		return errors.New("the selector is one label, as KEY=VALUE")
	}
	c.LabelKey = selector[1]
	c.LabelValue = selector[2]

	listeners := o.Listeners
	if len(listeners) == 0 {
		listeners = []string{"http"}
	}
	for _, name := range sortedSet(listeners) {
		if !portName.MatchString(name) && !strings.Contains(name, "/") {
			name = gateway + "/" + name
		}
		c.Listeners = append(c.Listeners, name)
	}
	return nil
}

// filterPatch puts one of plangate's filters before the mesh's own ext_authz
// filter, or in its place.
type filterPatch struct {
	// Filter is a YAML map.
	Filter   string
	Replaces bool
}

// Patches swap the mesh's own ext_authz filter for plangate's filters. These stay
// together: a filter between them could hold a request back until its slot lapsed.
func (c *meshConfig) Patches() []filterPatch {
	filters := c.Filters()
	var patches []filterPatch
	for i, filter := range filters {
		patches = append(patches, filterPatch{Filter: filter, Replaces: i == len(filters)-1})
	}
	return patches
}
