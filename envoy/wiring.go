package envoy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/ratelimit"
)

// wiring is how one connection manager is joined to plangate. It is the data of
// the templates in filters.tmpl and manager.tmpl.
type wiring struct {
	*needs
	Door   Door
	Domain string
	// Cluster is Envoy's name for plangate. Authority replaces it in calls, if set.
	Cluster, Authority string
	// Module has the settings of the module door.
	Module ModuleSettings

	// ResolvesClient says that the address that Envoy finds for a client cannot be
	// forged. Otherwise plangate works it out from the peer and x-forwarded-for.
	ResolvesClient bool
	// peer is parsed.FactAppends or parsed.FactUnixPeer, or "" if neither is known to hold.
	peer parsed.Fact

	// OwnsRoutes says that the routes are plangate's too. They then hold the
	// declaration and remove headers, which saves Envoy a filter.
	OwnsRoutes bool
	// InMesh says that a control plane owns the rest of the connection manager.
	InMesh bool
	// CarriesGRPC says that the API may speak gRPC.
	CarriesGRPC bool
	// MayRedirect says that Envoy may run its filters a second time for one request,
	// as it does for an internal redirect.
	MayRedirect bool
}

// newWiring takes "" for the door that suits the policy, and for the default domain.
func newWiring(n *needs, d Door, domain string) wiring {
	return wiring{needs: n, Door: cmp.Or(d, n.DefaultDoor()), Domain: cmp.Or(domain, ratelimit.DefaultDomain), Cluster: serviceCluster}
}

// check says what the policy needs that this door cannot do.
func (w wiring) check() error {
	if w.Door == RateLimit && w.ReadsBody() {
		return fmt.Errorf("%s reads the request's body, which the ratelimit door cannot send; use --door extproc", w.bodyReadBy)
	}
	if w.waits && !w.Door.seesResponse() {
		return fmt.Errorf("the policy has wait, and the %s door cannot hold a request; use --door extproc", w.Door)
	}
	if w.peer == parsed.FactUnixPeer && len(w.Identity.TrustedProxies) > 0 {
		return errSocketAndRanges
	}
	return nil
}

var errSocketAndRanges = errors.New("a Unix socket's peer has no address for identity.trusted_proxies to trust; " +
	"use identity.trusted_hops")

// Namespace is where the deciding filter keeps plangate's dynamic metadata.
func (w wiring) Namespace() string { return w.Door.namespace() }

// metadataKey is the place of one value in dynamic metadata.
type metadataKey struct{ Namespace, Name string }

// Key returns the place of a value that plangate gives the deciding filter.
func (w wiring) Key(name string) metadataKey { return metadataKey{w.Namespace(), name} }

// Declaration lists what the deciding filter supplies, with spaces between.
func (w wiring) Declaration() string {
	if w.Door == ExtAuthz && w.ReadsBody() {
		return door.BodyOnRequest + " " + w.declarationOfHeaders()
	}
	return w.declarationOfHeaders()
}

func (w wiring) declarationOfHeaders() string {
	facts := []parsed.Fact{parsed.FactPath, parsed.FactMethod, parsed.FactHost, parsed.FactSettles}
	if w.Follows {
		facts = append(facts, parsed.FactFollows)
	}
	if w.peer != "" {
		facts = append(facts, w.peer)
	}
	var words []string
	for _, fact := range slices.Concat(facts, w.facts) {
		words = append(words, string(fact))
	}
	if w.peer != "" {
		words = append(words, parsed.TrustPrefix+w.Identity.Trust)
	}
	return strings.Join(words, " ")
}

// BodyDeclaration is the declaration of the filter that also sends the body.
func (w wiring) BodyDeclaration() string {
	return string(parsed.FactBody) + " " + w.declarationOfHeaders()
}

// StreamDeclaration is the declaration of the doors that see the response. It names
// none of the request's headers, as they are given them all.
func (w wiring) StreamDeclaration() string {
	w.needs = new(*w.needs)
	w.Follows = true
	w.facts = slices.DeleteFunc(slices.Clone(w.facts), func(fact parsed.Fact) bool {
		family, _ := splitFact(fact)
		return family == parsed.Header
	})
	words := []string{w.BodyDeclaration(), door.BuffersPrefix + strconv.Itoa(door.DefaultBuffers)}
	if w.RaisesBuffers() {
		words = append(words, door.MaxBodyPrefix+strconv.Itoa(w.MaxBody))
	}
	return strings.Join(words, " ")
}

// RaisesBuffers reports whether the listener's own limits must let a body of max_body
// bytes in. The module raises the limit of one request itself.
func (w wiring) RaisesBuffers() bool { return w.Door != Module && w.ReadsBody() }

// FullBuffer is the count of bytes at which ext_authz stops waiting for a body's end.
// Envoy counts twice what arrived during an earlier filter's call, so any less
// would cut a body that is within max_body.
func (w wiring) FullBuffer() int { return 2 * (w.MaxBody + 1) }

// HopsFromZero is the policy's trusted hops as Envoy's xff extension counts them.
func (w wiring) HopsFromZero() int { return w.Identity.TrustedHops - 1 }

// ReadsGRPCStatus reports whether a gRPC call's status must be read for settling.
func (w wiring) ReadsGRPCStatus() bool { return w.CarriesGRPC && w.ChargesByStatus }

// LookAlikes returns patterns for the request headers that Envoy must drop. On the
// other doors plangate sees every header, and removes the rest itself.
func (w wiring) LookAlikes() []headerPattern {
	if w.Door != RateLimit {
		return lookAlikePatterns(nil)
	}
	return lookAlikePatterns(w.Protected)
}

// Mappers returns what must change Envoy's own replies, each as a YAML map.
func (w wiring) Mappers() []string {
	var mappers []string
	if w.Door == RateLimit {
		for _, status := range w.Statuses {
			mappers = append(mappers, render("status_mapper", status))
		}
	}
	if w.Door == ExtProc || w.Follows && !w.Door.seesResponse() {
		mappers = append(mappers, render("pending_mapper", w))
	}
	return mappers
}

// Filters returns the HTTP filters that the policy needs, in their order, each as a
// YAML map. It returns no others, as each one costs Envoy time on every request.
func (w wiring) Filters() []string {
	var filters []string
	add := func(name string, needed bool) {
		if needed {
			filters = append(filters, render(name, w))
		}
	}
	addOnFirstPass := func(name string) { filters = append(filters, w.onFirstPass(render(name, w))) }
	removesHeaders := !w.OwnsRoutes && !w.InMesh && (w.Identity.StripKey || len(w.OwnHeaders) > 0)

	add("verify_token", w.JWT != nil)
	switch w.Door {
	case ExtProc:
		addOnFirstPass("set_pending")
		addOnFirstPass("decide_by_extproc")
		add("refuse_pending", true)
	case Module:
		add("share_metadata", len(w.Metadata) > 0)
		addOnFirstPass("decide_by_module")
		add("remove_headers", removesHeaders)
	case ExtAuthz:
		// Envoy reports a request's end only from a filter that the request reached.
		add("settle", true)
		addOnFirstPass("decide_by_extauthz")
		add("decide_with_body", w.ReadsBody())
		add("remove_headers", removesHeaders)
	case RateLimit:
		addOnFirstPass("decide_by_ratelimit")
		add("remove_headers", removesHeaders)
		// This door's reply can only add headers, so filters must do the rest.
		add("allow_origin", w.hasCORS)
		add("strip_query_key", w.Identity.StripKey && w.Identity.KeyQuery != "")
	}
	if !w.Door.seesResponse() {
		add("read_response_headers", len(w.ResponseHeaders) > 0)
		add("read_grpc_status", w.ReadsGRPCStatus())
		add("set_pending_if_followed", w.Follows)
		add("follow", w.Follows)
		add("refuse_pending", w.Follows)
	}
	add("forbid_redirects", w.MayRedirect && w.chargesByResponse())
	return filters
}

// wrappedFilter is the data of the template on_first_pass.
type wrappedFilter struct {
	wiring
	Name string
	// Filter is a YAML map.
	Filter string
}

// onFirstPass makes Envoy skip a filter for a request that plangate has admitted already.
func (w wiring) onFirstPass(filter string) string {
	if !w.MayRedirect {
		return filter
	}
	return render("on_first_pass", wrappedFilter{w, ownName(parseOwn(filter)), filter})
}
