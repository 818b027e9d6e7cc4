package envoy

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/plans/parsed"
)

// Listener is where Envoy takes requests.
type Listener struct {
	Address Address
	// Door is "" for the one that suits the policy.
	Door Door
}

// DefaultIdleTimeout outlasts the ten minutes for which the LLM vendors' SDKs wait. After
// Envoy's own five they would get 504, and run the call again.
const DefaultIdleTimeout = 15 * time.Minute

// Options describe a whole bootstrap. Its files are PEM, on Envoy's machine.
type Options struct {
	Listeners []Listener
	// ListenerCert and ListenerKey make the listeners serve TLS.
	ListenerCert, ListenerKey string
	// IdleTimeout ends a request on which nothing has moved for so long. Nil stands for
	// DefaultIdleTimeout, and 0 ends none.
	IdleTimeout *time.Duration

	// Upstreams are the API's servers, which take turns. They share a protocol.
	Upstreams []Upstream
	// UpstreamCA signs the certificates of HTTPS upstreams; "" is the public authorities.
	UpstreamCA string
	// KeepHost sends an HTTPS upstream the client's Host header, not its own name.
	KeepHost bool
	// UpstreamKey is nil where the API takes the customer's own key, or none.
	UpstreamKey *UpstreamKey

	// Service is for the gRPC doors, and Module for the module door.
	Service Service
	Module  ModuleSettings
	// Admin is Envoy's admin port; nil leaves it out.
	Admin *Address
}

// Validate says why Envoy would reject the options.
func (o *Options) Validate() error {
	if o.Admin != nil && o.Admin.IsName() {
		return fmt.Errorf("the admin port needs an IP address, not %q", o.Admin.Host)
	}
	if o.IdleTimeout != nil && *o.IdleTimeout < 0 {
		return errors.New("the idle timeout cannot be negative")
	}
	return cmp.Or(o.validateListeners(), o.validateUpstreams(), o.Service.Validate(), o.Module.Validate(), o.validateModulePort())
}

func (o *Options) validateListeners() error {
	if len(o.Listeners) == 0 {
		return errors.New("the config needs a listener")
	}
	if (o.ListenerCert == "") != (o.ListenerKey == "") {
		return errors.New("a listener's TLS needs both a certificate and its key")
	}
	for _, listener := range o.Listeners {
		if listener.Address.IsName() {
			return errors.New("a listener needs an IP address, such as 0.0.0.0 or 127.0.0.1, or unix:PATH")
		}
		err := listener.Door.validate()
		if err != nil {
			return err
		}
	}
	return nil
}

func (o *Options) validateUpstreams() error {
	if len(o.Upstreams) == 0 {
		return errors.New("the config needs an upstream")
	}
	for _, upstream := range o.Upstreams {
		if upstream.Protocol != o.protocol() {
			return fmt.Errorf("the upstreams cannot mix %s and %s", o.protocol(), upstream.Protocol)
		}
	}
	if o.UpstreamCA != "" && o.protocol() != HTTPS {
		return errors.New("an authority is only for an upstream that starts with https://")
	}
	return cmp.Or(o.UpstreamKey.validate(), checkOneCluster("upstreams", o.upstreamAddresses()))
}

func (o *Options) protocol() Protocol { return o.Upstreams[0].Protocol }

func (o *Options) upstreamAddresses() []Address {
	var addresses []Address
	for _, upstream := range o.Upstreams {
		addresses = append(addresses, upstream.Address)
	}
	return addresses
}

// bootstrap is the data of bootstrap.tmpl.
type bootstrap struct {
	Admin     *Address
	Listeners []standaloneListener
	// Clusters are YAML maps.
	Clusters []string
}

// standaloneListener is the data of one listener in bootstrap.tmpl.
type standaloneListener struct {
	wiring
	Options *Options
	Address Address
	// Route leads to the API. WebSocketRoute is set if WebSockets need a cluster of their own.
	Route          route
	WebSocketRoute *route
}

// IdleTimeout is that of the options, or the default.
func (l standaloneListener) IdleTimeout() time.Duration {
	return *cmp.Or(l.Options.IdleTimeout, new(DefaultIdleTimeout))
}

// UpstreamScripts are the Lua scripts that give the API the seller's key, and none of the customer's.
func (l standaloneListener) UpstreamScripts() []string {
	if l.Options.UpstreamKey == nil {
		return nil
	}
	scripts := []string{render("swap_key.lua", l.Options.UpstreamKey.swap(l.Identity.KeyHeaders))}
	if l.Identity.KeyQuery != "" && !l.Identity.StripKey {
		scripts = append(scripts, render("strip_query_key.lua", l))
	}
	return scripts
}

// route is where a request goes once it is admitted.
type route struct {
	Cluster string
	// RewritesHost sends each server its own name as the Host header.
	RewritesHost bool
	// Retries is how many other servers to try if one takes no connection.
	Retries int
}

// Generate writes a complete bootstrap. It fails closed, and holds no key.
func Generate(w io.Writer, policy *plans.Policy, options Options) error {
	err := cmp.Or(options.Validate(), options.UpstreamKey.checkPolicy(policy))
	if err != nil {
		return err
	}
	n := needsOf(policy)
	config := bootstrap{Admin: options.Admin, Clusters: options.clusters(n)}
	for _, listener := range options.Listeners {
		wired := options.wire(n, listener)
		err := wired.check()
		if err != nil {
			return err
		}
		config.Listeners = append(config.Listeners, wired)
	}
	_, err = fmt.Fprintln(w, render("bootstrap.tmpl", config))
	return err
}

// The names of the API's clusters.
const (
	requestCluster   = "api"
	webSocketCluster = "api_websockets"
)

func (o *Options) clusters(n *needs) []string {
	api := apiCluster{
		cluster:  cluster{Name: requestCluster, Addresses: o.upstreamAddresses()},
		Protocol: o.protocol(),
		CA:       cmp.Or(o.UpstreamCA, systemAuthorities),
	}
	api.LabelsHosts = len(api.ServerTLS()) > 1
	clusters := []string{render("api_cluster", api)}
	if o.protocol() != HTTP {
		api.Name = webSocketCluster
		api.OnlyHTTP1 = true
		clusters = append(clusters, render("api_cluster", api))
	}
	if slices.ContainsFunc(o.Listeners, func(l Listener) bool { return l.Door != Module }) {
		clusters = append(clusters, o.Service.clusterText())
	}
	if n.JWT.IsRemote() {
		clusters = append(clusters, n.JWT.clusterText())
	}
	return clusters
}

func (o *Options) wire(n *needs, listener Listener) standaloneListener {
	w := newWiring(n, listener.Door, o.Service.Domain)
	w.Module = o.Module
	w.ResolvesClient = true
	w.OwnsRoutes = true
	w.CarriesGRPC = o.protocol() != HTTP
	w.peer = parsed.FactAppends
	if listener.Address.isSocket() {
		w.peer = parsed.FactUnixPeer
	}

	toAPI := route{
		Cluster:      requestCluster,
		RewritesHost: o.protocol() == HTTPS && !o.KeepHost && slices.ContainsFunc(o.upstreamAddresses(), Address.IsName),
		Retries:      len(o.Upstreams) - 1,
	}
	wired := standaloneListener{wiring: w, Options: o, Address: listener.Address, Route: toAPI}
	if o.protocol() != HTTP {
		toAPI.Cluster = webSocketCluster
		wired.WebSocketRoute = &toAPI
	}
	return wired
}
