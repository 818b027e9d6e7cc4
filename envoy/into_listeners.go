package envoy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// The ends of the type URLs of the filters that Into looks for.
const (
	managerType      = ".HttpConnectionManager"
	corsType         = ".cors.v3.Cors"
	jwtType          = ".jwt_authn.v3.JwtAuthentication"
	healthCheckType  = ".health_check.v3.HealthCheck"
	grpcWebType      = ".grpc_web.v3.GrpcWeb"
	rateLimitType    = ".http.ratelimit.v3.RateLimit"
	extProcType      = ".ext_proc.v3.ExternalProcessor"
	moduleType       = ".dynamic_modules.v3.DynamicModuleFilter"
	xffType          = ".xff.v3.XffConfig"
	compressorType   = ".http.compressor.v3.Compressor"
	decompressorType = ".http.decompressor.v3.Decompressor"
	cacheType        = ".cache.v3.CacheConfig"
)

// configOf returns an extension's settings, if it is of a type. It sees through a
// TypedStruct, and through the wrapper that gives a filter a matcher.
func configOf(extension node, typeEnding string) node {
	config := extension.field("typed_config")
	switch {
	case strings.HasSuffix(config.field("@type").text(), typeEnding):
		return config
	case strings.HasSuffix(config.field("type_url").text(), typeEnding):
		return cmp.Or(config.field("value"), config)
	case strings.HasSuffix(config.field("extension_config", "typed_config", "@type").text(), typeEnding):
		return config.field("extension_config", "typed_config")
	}
	return node{}
}

// userListener is a listener in the user's bootstrap.
type userListener struct{ node }

func (l userListener) name() string { return l.field("name").text() }

func (l userListener) port() string { return l.field("address", "socket_address", "port_value").text() }

func (l userListener) isOnSocket() bool { return l.field("address", "pipe").exists() }

func (l userListener) isNamedIn(names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return name != "" && (name == l.name() || name == l.port()) })
}

func (l userListener) String() string {
	return "listener " + cmp.Or(l.name(), l.port(), fmt.Sprint("on line ", l.Line))
}

// managers returns the listener's HTTP connection managers, and whether each of
// its filter chains has one.
func (l userListener) managers() (managers []manager, allHTTP bool) {
	chains := slices.Concat(l.field("filter_chains").items(), l.field("default_filter_chain").items())
	for _, chain := range chains {
		for _, filter := range chain.field("filters").items() {
			config := configOf(filter, managerType)
			if config.exists() {
				managers = append(managers, manager{l, config})
			}
		}
	}
	return managers, len(chains) > 0 && len(managers) == len(chains)
}

// manager is one HTTP connection manager of the user's.
type manager struct {
	listener userListener
	config   node
}

// filterLists returns the manager's lists of HTTP filters. An upgrade may have a list of its own.
func (m manager) filterLists() []ownList {
	lists := []ownList{{m.config, "http_filters", ownName}}
	for _, upgrade := range m.config.field("upgrade_configs").items() {
		if len(upgrade.field("filters").items()) > 0 {
			lists = append(lists, ownList{upgrade, "filters", ownName})
		}
	}
	return lists
}

// door returns the door that an earlier run gave the manager, or "".
func (m manager) door() Door {
	for _, filter := range m.config.field("http_filters").items() {
		if ownName(filter) != decideFilter {
			continue
		}
		if configOf(filter, rateLimitType).exists() {
			return RateLimit
		}
		if configOf(filter, moduleType).exists() {
			return Module
		}
		if configOf(filter, extProcType).exists() {
			return ExtProc
		}
		return ExtAuthz
	}
	return ""
}

// chooseManagers returns the connection managers of the named listeners, or of all.
// Its notes tell of the traffic that they leave out.
func chooseManagers(root node, names []string) (chosen []manager, notes []string, err error) {
	var listeners []userListener
	for _, listener := range root.field("static_resources", "listeners").items() {
		listeners = append(listeners, userListener{listener})
	}
	err = checkChoice(root, listeners, names)
	if err != nil {
		return nil, nil, err
	}
	if hasDynamicListeners(root) {
		notes = append(notes, "the listeners that come from LDS are not limited")
	}

	var leftOut []manager
	for _, listener := range listeners {
		managers, allHTTP := listener.managers()
		if len(names) > 0 && !listener.isNamedIn(names) {
			leftOut = append(leftOut, managers...)
			notes = append(notes, leftOutNote(listener, managers))
			continue
		}
		if len(managers) == 0 && len(names) > 0 {
			return nil, nil, fmt.Errorf("%s has no HTTP connection manager, so plangate cannot limit it", listener)
		}
		if !allHTTP {
			notes = append(notes, fmt.Sprintf("%s: what it does not take as HTTP is not limited", listener))
		}
		chosen = append(chosen, managers...)
	}
	if len(chosen) == 0 {
		return nil, nil, errNoHTTPListener
	}
	return chosen, notes, checkNotShared(chosen, leftOut)
}

var errNoHTTPListener = errors.New("static_resources has no listener with an HTTP connection manager, " +
	"so there is nothing to limit")

func leftOutNote(listener userListener, managers []manager) string {
	if slices.ContainsFunc(managers, func(m manager) bool { return m.door() != "" }) {
		return fmt.Sprintf("%s is not named, so plangate's parts in it are not brought up to date", listener)
	}
	return fmt.Sprintf("%s is not named, so it is not limited", listener)
}

func hasDynamicListeners(root node) bool {
	dynamic := root.field("dynamic_resources")
	return dynamic.field("lds_config").exists() || dynamic.field("lds_resources_locator").exists()
}

// checkChoice refuses a name that no listener has, and asks for names where "all
// listeners" would be wrong.
func checkChoice(root node, listeners []userListener, names []string) error {
	var known []string
	for _, listener := range listeners {
		known = append(known, cmp.Or(listener.name(), listener.port()))
		if len(names) == 0 && listener.field("internal_listener").exists() {
			return fmt.Errorf("%s is internal, so a request may pass two listeners and be charged twice; "+
				"name those to limit with --listener", listener)
		}
	}
	for _, name := range names {
		if !slices.ContainsFunc(listeners, func(l userListener) bool { return l.isNamedIn([]string{name}) }) {
			return fmt.Errorf("no listener has the name or port %q; the listeners are %q", name, known)
		}
	}
	if len(names) == 0 && hasDynamicListeners(root) {
		return errors.New("listeners that come from LDS are not in this file, and would stay unlimited. " +
			"In a mesh, use --for. With a control plane of your own, run --into on a bootstrap that holds " +
			"the listener, and serve the result. To limit only this file's listeners, name them with --listener")
	}
	return nil
}

// checkNotShared refuses to change a listener that was left out, by way of an alias.
func checkNotShared(chosen, leftOut []manager) error {
	for _, other := range leftOut {
		for _, m := range chosen {
			if m.config.field("http_filters") == other.config.field("http_filters") {
				return fmt.Errorf("%s shares its http_filters with %s by an alias; name both, or give each its own",
					m.listener, other.listener)
			}
		}
	}
	return nil
}
