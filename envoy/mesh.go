package envoy

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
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
	// Door may be ExtProc for a policy that would get ExtAuthz.
	Door Door
	// Gateway is NAMESPACE/NAME: of an Istio gateway's Deployment, of a Gateway, or of an HTTPProxy.
	Gateway string
	// Selector is KEY=VALUE, a label of an Istio gateway's pods. By default it is
	// the one that Istio gives a gateway of that name.
	Selector string
	// Listeners are those of an Envoy Gateway's Gateway.
	Listeners []string
	// GatewayClass is set where Envoy Gateway merges the Gateways of that class.
	GatewayClass string
	// Service has at most one replica: plangate's Kubernetes Service, by its DNS name.
	Service Service
}

// Manifest is one file for a mesh.
type Manifest struct {
	Name, Text string
	// ByHand says that the file is not for kubectl apply. Its first line says where it goes.
	ByHand bool
}

// meshFile is a manifest before it is written. Its template is MESH/NAME.
type meshFile struct {
	name   string
	byHand bool
}

var meshFiles = map[Mesh][]meshFile{
	Istio:        {{"values", true}, {"envoy-filter", false}},
	EnvoyGateway: {{"values", true}, {"patch-policy", false}, {"admission-policy", false}},
	Contour:      {{"values", true}, {"extension-service", false}, {"contour-config", true}, {"http-proxy", true}},
}

var defaultGateways = map[Mesh]string{
	Istio:        "istio-system/istio-ingressgateway",
	EnvoyGateway: "default/eg",
	Contour:      "default/api",
}

var defaultService = Address{Host: "plangate.plangate.svc.cluster.local", Port: 8081}

// objectName is a Kubernetes object's place.
type objectName struct{ Namespace, Name string }

func (o objectName) String() string { return o.Namespace + "/" + o.Name }

// meshConfig is the data of the meshes' templates.
type meshConfig struct {
	wiring
	Gateway, Service objectName
	// ServiceAddress has the Service's whole DNS name.
	ServiceAddress Address
	// Name is that of the resource with plangate's filters. Each gateway's differs,
	// so that applying one never takes the limits off another.
	Name     string
	Clusters []addedCluster

	// LabelKey and LabelValue select an Istio gateway's pods.
	LabelKey, LabelValue string

	// Listeners are Envoy's names for an Envoy Gateway's listeners.
	Listeners    []string
	GatewayClass string
}

// addedCluster is a cluster that a patch adds. Its text is a YAML map.
type addedCluster struct{ Name, Text string }

// Manifests returns the files that put a policy in front of a mesh's gateway, and
// notes on what the user must still see to. What the mesh cannot do at all is an error.
//
// On Istio and Envoy Gateway, one resource inserts plangate's filters before the
// router, and changes no other filter. Their resources for external authorization
// will not do: a gateway has room for only one, which its own login may need.
func Manifests(policy *plans.Policy, options MeshOptions) (files []Manifest, notes []string, err error) {
	config, err := options.config(needsOf(policy))
	if err != nil {
		return nil, nil, err
	}
	if options.Mesh == Contour {
		err = config.checkForContour()
	}
	err = cmp.Or(err, config.JWT.inlineKeys())
	if err != nil {
		return nil, nil, err
	}
	if config.JWT.IsRemote() {
		config.Clusters = append(config.Clusters, addedCluster{jwksCluster, config.JWT.clusterText()})
	}

	for _, file := range meshFiles[options.Mesh] {
		text := render(string(options.Mesh)+"/"+file.name, config)
		files = append(files, Manifest{Name: file.name + ".yaml", Text: text + "\n", ByHand: file.byHand})
	}
	// The template has one note a line.
	return files, strings.Split(render(string(options.Mesh)+"/notes", config), "\n"), nil
}

// checkForContour names the first thing in the policy that Contour cannot do.
func (c *meshConfig) checkForContour() error {
	switch {
	case c.metadataReadBy != "":
		return fmt.Errorf("%s reads metadata, which Contour cannot pass on", c.metadataReadBy)
	case c.settledBy != "":
		return fmt.Errorf("%s needs to know how a request ends, which Contour cannot report", c.settledBy)
	case c.claimsReadBy != "":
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
	className      = regexp.MustCompile(`^[a-z0-9.-]*$`)
	serviceName    = regexp.MustCompile(`^([a-z0-9-]+)\.([a-z0-9-]+)(\.svc(\..+)?)?$`)
	label          = regexp.MustCompile(`^([\w./-]+)=([\w.-]+)$`)
	// listenerName is a listener's own name, or NAMESPACE/GATEWAY/NAME.
	listenerName = regexp.MustCompile(`^[a-z0-9./-]+$`)
	// portName is how Envoy Gateway names a listener under its flag XDSNameSchemeV2.
	portName = regexp.MustCompile(`^(tcp|udp)-\d+$`)
)

func (o MeshOptions) config(n *needs) (*meshConfig, error) {
	switch {
	case defaultGateways[o.Mesh] == "":
		return nil, fmt.Errorf("unknown mesh %q", o.Mesh)
	case o.Service.TLS != nil || len(o.Service.Replicas) > 1:
		return nil, errors.New("a mesh calls one Kubernetes Service, without TLS of plangate's own")
	case o.Door != "" && o.Door != ExtAuthz && o.Door != ExtProc:
		return nil, errors.New("a mesh uses the extauthz or the extproc door")
	case o.Door == ExtProc && o.Mesh == Contour:
		return nil, errors.New("the only door that Contour has is extauthz")
	case n.waits && o.Mesh == Contour:
		return nil, errors.New("the policy has wait, and Contour has no door that can hold a request")
	case o.Door == ExtAuthz && o.Mesh != Contour && n.DefaultDoor() == ExtProc:
		return nil, errors.New("in a mesh, a policy that reads bodies, follows requests or has wait needs the extproc door")
	case o.Selector != "" && o.Mesh != Istio:
		return nil, errors.New("a selector is only for Istio")
	case len(o.Listeners) > 0 && o.Mesh != EnvoyGateway:
		return nil, errors.New("of the meshes, only Envoy Gateway takes the names of listeners")
	case o.GatewayClass != "" && o.Mesh != EnvoyGateway:
		return nil, errors.New("a gateway class is only for Envoy Gateway")
	}
	gateway := namespacedName.FindStringSubmatch(cmp.Or(o.Gateway, defaultGateways[o.Mesh]))
	if gateway == nil {
		return nil, fmt.Errorf("the gateway is NAMESPACE/NAME, such as %s", defaultGateways[o.Mesh])
	}

	c := &meshConfig{
		wiring:  newWiring(n, cmp.Or(o.Door, n.DefaultDoor()), o.Service.Domain),
		Gateway: objectName{Namespace: gateway[1], Name: gateway[2]},
	}
	c.InMesh = true
	c.CarriesGRPC = true
	err := c.setService(o.Service)
	if err != nil {
		return nil, err
	}
	switch o.Mesh {
	case Istio:
		err = c.setUpIstio(o.Selector)
	case EnvoyGateway:
		err = c.setUpEnvoyGateway(o.Listeners, o.GatewayClass)
	}
	return c, err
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

func (c *meshConfig) setUpIstio(selector string) error {
	parts := label.FindStringSubmatch(cmp.Or(selector, istioLabel(c.Gateway.Name)))
	if parts == nil {
		return errors.New("the selector is one label, as KEY=VALUE")
	}
	c.LabelKey = parts[1]
	c.LabelValue = parts[2]
	// A label may have capitals and underscores, and a name may not.
	c.Name = "plangate-" + strings.ReplaceAll(strings.ToLower(c.LabelValue), "_", "-")
	// istiod makes this cluster for the Service, and keeps its list of pods current.
	c.Cluster = fmt.Sprintf("outbound|%d||%s", c.ServiceAddress.Port, c.ServiceAddress.Host)
	return nil
}

// istioLabel returns the label that Istio gives the pods of a gateway's Deployment.
func istioLabel(deployment string) string {
	// For a Gateway of the Gateway API, istiod makes the Deployment NAME-istio.
	gateway, isOfGatewayAPI := strings.CutSuffix(deployment, "-istio")
	if isOfGatewayAPI {
		return "gateway.networking.k8s.io/gateway-name=" + gateway
	}
	return "istio=" + strings.TrimPrefix(deployment, "istio-")
}

func (c *meshConfig) setUpEnvoyGateway(listeners []string, class string) error {
	if !className.MatchString(class) {
		return fmt.Errorf("%q is not the name of a GatewayClass", class)
	}
	c.GatewayClass = class
	c.Name = "plangate-" + cmp.Or(class, c.Gateway.Name)
	service := Service{Replicas: []Address{c.ServiceAddress}}
	c.Clusters = []addedCluster{{serviceCluster, service.clusterText()}}

	if len(listeners) == 0 {
		listeners = []string{"http"}
	}
	for _, name := range listeners {
		if !listenerName.MatchString(name) {
			return fmt.Errorf("%q is not the name of a listener", name)
		}
		if !portName.MatchString(name) && !strings.Contains(name, "/") {
			name = c.Gateway.String() + "/" + name
		}
		c.Listeners = append(c.Listeners, name)
	}
	// A listener that was patched twice would charge twice.
	c.Listeners = sortedSet(c.Listeners)
	return nil
}

// NamesPorts reports whether every listener is named by its port.
func (c *meshConfig) NamesPorts() bool {
	return !slices.ContainsFunc(c.Listeners, func(name string) bool { return !portName.MatchString(name) })
}
