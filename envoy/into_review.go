package envoy

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/plangate/plangate/door"
)

// findings are what a review of a connection manager has to say.
type findings struct {
	// conflicts stop Into, and each says what to do. notes do not stop it.
	conflicts, notes []string
}

func (f *findings) conflict(format string, args ...any) {
	f.conflicts = append(f.conflicts, fmt.Sprintf(format, args...))
}

func (f *findings) note(format string, args ...any) {
	f.notes = append(f.notes, fmt.Sprintf(format, args...))
}

// review compares the manager's settings with the policy, and returns the wiring that suits them.
func (m manager) review(n *needs, options IntoOptions) (wiring, findings) {
	var found findings
	chosen := cmp.Or(options.Door, m.door())
	if options.Door == "" && chosen == ExtAuthz && n.DefaultDoor() == ExtProc {
		chosen = ExtProc
		found.note("it moves to the extproc door, which suits a policy that reads bodies, follows requests or has wait; " +
			"--door extauthz keeps it where it was")
	}
	w := newWiring(n, chosen, options.Service.Domain)
	w.Module = m.moduleSettings(options.Module)
	w.CarriesGRPC = true
	w.MayRedirect = true
	w.ResolvesClient = true
	w.peer = m.reviewTrust(&n.Identity, &found)
	err := w.check()
	if err != nil {
		found.conflict("%v", err)
	}
	m.reviewFilters(w, &found)
	m.reviewRoutes(w, &found)
	if w.MetersLLM {
		m.reviewTimeouts(&found)
	}
	if m.config.field("local_reply_config", "body_format").exists() {
		found.note("local_reply_config.body_format also wraps the body of each of plangate's refusals")
	}
	return w, found
}

func (m manager) reviewFilters(w wiring, found *findings) {
	for _, list := range m.filterLists() {
		theirs := list.theirs()
		if len(theirs) == 0 {
			found.conflict("it has no HTTP filters; end its http_filters with the router")
			continue
		}
		place := placeOfFilters(theirs, w)
		reviewPlace(theirs[:place], w, found)
		for i, filter := range theirs {
			name := filter.field("name").text()
			if callsPlangate(filter) {
				found.conflict("the filter %s already calls the cluster %s, so each request would be charged twice; "+
					"remove the filters that were copied in by hand", name, serviceCluster)
			}
			if i >= place && i < len(theirs)-1 && mayChooseRoute(filter) && !w.Door.seesResponse() {
				m.reviewLateRouting(name, w, found)
			}
			if i < place && configOf(filter, cacheType).exists() {
				found.note("what the filter %s answers from its cache is not limited", name)
			}
			if w.JWT != nil {
				reviewTokenFilter(name, configOf(filter, jwtType), found)
			}
		}
	}
}

// reviewPlace names the filters that come before plangate's only because a compressor or a decompressor does.
func reviewPlace(before []node, w wiring, found *findings) {
	if w.metadataReadBy != "" {
		return
	}
	var names []string
	for _, filter := range before[placeAfter(before, comeFirst):] {
		if !holdsAny(filter, changeEncoding) {
			names = append(names, filter.field("name").text())
		}
	}
	if len(names) > 0 {
		found.note("plangate's filters follow your compression filters, so that it reads plain bodies. "+
			"A request that is answered before them, by %s, is not limited", strings.Join(names, " or "))
	}
}

func callsPlangate(filter node) bool {
	for inner := range filter.descendants() {
		if inner.field("envoy_grpc", "cluster_name").text() == serviceCluster {
			return true
		}
	}
	return false
}

// reviewTokenFilter looks at a jwt_authn filter of the user's, which runs before plangate's own.
func reviewTokenFilter(filter string, config node, found *findings) {
	for name, provider := range config.field("providers").fields() {
		if !provider.field("forward").isTrue() {
			found.conflict("the provider %s of %s removes the token, so keys.jwt would take its users for anonymous; "+
				"set forward: true on it", name, filter)
		}
		if provider.field("payload_in_metadata").text() == door.ClaimsKey {
			found.conflict("the provider %s of %s writes its claims where keys.jwt reads its own; "+
				"give its payload_in_metadata another name than %s", name, filter, door.ClaimsKey)
		}
	}
}
