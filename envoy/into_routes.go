package envoy

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

func (m manager) reviewRoutes(w wiring, found *findings) {
	if m.hasDynamicRoutes() {
		found.note("its routes come from RDS, and cannot be checked here. plangate limits all of them, "+
			"provided that none sets typed_per_filter_config for a filter named %s*", ownPrefix)
	}
	for part := range m.config.field("route_config").descendants() {
		for filter, config := range part.field("typed_per_filter_config").fields() {
			m.reviewOverride(filter, config, found)
		}
	}
	mayAnswerItself := m.hasDynamicRoutes() || m.hasRouteWith("direct_response", "redirect")
	if mayAnswerItself && w.Door == RateLimit {
		found.note("the ratelimit door does not limit a direct_response or redirect route; --door extauthz does")
	} else if mayAnswerItself && w.Door == ExtAuthz && w.ChargesByStatus {
		found.note("Envoy does not report the status of a direct_response or redirect route, so a charge keeps its reserve there; " +
			"--door extproc reads it")
	}
}

// reviewOverride looks at what a route or a virtual host sets for one filter.
func (m manager) reviewOverride(filter string, config node, found *findings) {
	isOff := config.field("disabled").isTrue() || config.field("config", "disabled").isTrue()
	if strings.HasPrefix(filter, ownPrefix) {
		// Context extensions are harmless. Anything else changes what is asked, or whether it is.
		if isOff || !config.field("check_settings", "context_extensions").exists() {
			found.conflict("line %d turns off or overrides %s, which would leave those requests unlimited; "+
				"remove it, and give the policy a rule with exempt: true for them", config.Line, filter)
		}
		return
	}
	isDoor := filter == ExtAuthz.namespace() || filter == RateLimit.namespace()
	hasName := func(theirs node) bool { return theirs.field("name").text() == filter }
	if isOff && isDoor && !slices.ContainsFunc(m.config.field("http_filters").items(), hasName) {
		found.note("a route turns off %s, which is not plangate's filter, so it is still limited; "+
			"to leave it alone, give the policy a rule with exempt: true", filter)
	}
}

func (m manager) hasDynamicRoutes() bool {
	return m.config.field("rds").exists() || m.config.field("scoped_routes").exists()
}

// hasRouteWith reports whether any part of the manager's routes has one of some fields.
func (m manager) hasRouteWith(fields ...string) bool {
	for part := range m.config.field("route_config").descendants() {
		if slices.ContainsFunc(fields, func(name string) bool { return part.field(name).exists() }) {
			return true
		}
	}
	return false
}

// reviewLateRouting looks at a filter after plangate's that may choose a request's
// route anew. ext_authz and the rate limit filter pass over a request that has no route yet.
func (m manager) reviewLateRouting(filter string, w wiring, found *findings) {
	// The ratelimit filter, which also settles, passes over a route that names no cluster.
	needsCluster := w.Door == RateLimit || w.ChargesByStatus
	lastRoute := "{match: {prefix: /}, direct_response: {status: 404}}"
	if needsCluster {
		lastRoute = "{match: {prefix: /}, route: {cluster: YOUR_API}}"
	}
	advice := fmt.Sprintf("the filter %s may give a route to a request that had none, which plangate would not see. "+
		`Have a virtual host for the domain "*", and end the routes of each virtual host with %s; or use --door extproc`, filter, lastRoute)

	switch {
	case w.Door == RateLimit && (m.hasDynamicRoutes() || m.hasRouteWith("direct_response", "redirect", "cluster_header")):
		found.conflict("the filter %s may send a request on from a route that names no cluster, "+
			"which the ratelimit door does not limit; use --door extauthz", filter)
	case m.hasDynamicRoutes():
		found.note("%s", advice)
	case !m.routesEverything(needsCluster):
		found.conflict("%s", advice)
	}
}

// routesEverything reports whether each host and path has a route.
func (m manager) routesEverything(toACluster bool) bool {
	takesTheRest := func(route node) bool {
		return matchesAnyRequest(route) && (!toACluster || route.field("route").exists())
	}
	takesAnyHost := false
	for _, host := range m.config.field("route_config", "virtual_hosts").items() {
		if !slices.ContainsFunc(host.field("routes").items(), takesTheRest) {
			return false
		}
		for _, domain := range host.field("domains").items() {
			takesAnyHost = takesAnyHost || domain.text() == "*"
		}
	}
	return takesAnyHost
}

func matchesAnyRequest(route node) bool {
	match := route.field("match")
	for name := range match.fields() {
		if name != "prefix" && name != "case_sensitive" {
			return false
		}
	}
	prefix := match.field("prefix")
	return prefix.exists() && (prefix.text() == "/" || prefix.text() == "")
}

// filterKind finds the word that names one of Envoy's HTTP filters in its type URL.
var filterKind = regexp.MustCompile(`\.filters\.http\.(\w+)\.`)

// keepRoute are the kinds of filter that never make Envoy choose a route anew, unless
// their clear_route_cache says so.
var keepRoute = []string{
	"adaptive_concurrency", "admission_control", "api_key_auth", "aws_request_signing", "bandwidth_limit",
	"basic_auth", "buffer", "cache", "cdn_loop", "compressor", "credential_injector", "csrf", "decompressor",
	"dynamic_forward_proxy", "ext_authz", "fault", "grpc_stats", "header_mutation", "header_to_metadata",
	"local_ratelimit", "oauth2", "original_src", "ratelimit", "rbac", "set_metadata",
	"stateful_session", "tap",
}

// mayChooseRoute is true of a filter that runs the user's code, and of any that is not known.
func mayChooseRoute(filter node) bool {
	config := filter.field("typed_config")
	// Envoy finds a filter that has no type by its name.
	kind := filterKind.FindStringSubmatch(config.field("@type").text() + " " + filter.field("name").text() + ".")
	return kind == nil || !slices.Contains(keepRoute, kind[1]) || config.field("clear_route_cache").isTrue()
}
