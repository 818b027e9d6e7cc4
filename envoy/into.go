package envoy

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/plans"
)

// IntoOptions say how to add plangate to a bootstrap.
type IntoOptions struct {
	// Listeners are the names or ports of the listeners to limit. With none, every
	// HTTP listener is limited.
	Listeners []string
	// Door is the one to use. With "", a listener gets the door that suits the policy,
	// unless it has another than ExtAuthz already.
	Door Door
	// Service is plangate. With no replicas and no TLS, a bootstrap keeps the cluster that it has.
	Service Service
	// Module has the settings to change, on the module door. A listener keeps its others.
	Module ModuleSettings
}

// Into writes a bootstrap, YAML or JSON, with plangate added. It changes only the
// parts that are plangate's, so it can be run again on its own output.
//
// It writes nothing if the bootstrap's settings conflict with the policy. The notes
// tell of traffic that is not limited, and of behaviour that changes.
func Into(w io.Writer, source []byte, policy *plans.Policy, options IntoOptions) (notes []string, err error) {
	err = cmp.Or(options.Service.Validate(), options.Module.Validate(), options.Door.validate())
	if err != nil {
		return nil, err
	}
	config, err := readDocument(source)
	if err != nil {
		return nil, err
	}
	managers, notes, err := chooseManagers(config.root(), options.Listeners)
	if err != nil {
		return nil, err
	}

	n := needsOf(policy)
	var conflicts []error
	// declared finds listeners that share their filters by an alias, but need different ones.
	declared := map[node]string{}
	for _, m := range managers {
		wired, found := m.review(n, options)
		filters := m.config.field("http_filters")
		other, isShared := declared[filters]
		if isShared && other != wired.Declaration() {
			found.conflict("it shares its http_filters with a listener that finds the client otherwise; give it its own")
		}
		declared[filters] = wired.Declaration()
		for _, conflict := range found.conflicts {
			conflicts = append(conflicts, fmt.Errorf("%s: %s", m.listener, conflict))
		}
		for _, note := range found.notes {
			notes = append(notes, fmt.Sprintf("%s: %s", m.listener, note))
		}
		if len(conflicts) == 0 {
			m.apply(wired)
		}
	}
	if len(conflicts) > 0 {
		return nil, errors.Join(conflicts...)
	}
	resources := config.root().field("static_resources")
	addKeysCluster(resources, n)
	if slices.ContainsFunc(managers, func(m manager) bool { return m.door() != Module }) {
		addServiceCluster(resources, options.Service)
	}

	text, err := config.text()
	if err != nil {
		return nil, err
	}
	_, err = w.Write(text)
	return slices.Compact(notes), err
}

// clusterNamed is the list of clusters, of which plangate owns the one with a name.
func clusterNamed(resources node, name string) ownList {
	return ownList{resources, "clusters", func(cluster node) string {
		if cluster.field("name").text() == name {
			return name
		}
		return ""
	}}
}

func addKeysCluster(resources node, n *needs) {
	jwks := clusterNamed(resources, jwksCluster)
	var texts []string
	if n.JWT.IsRemote() {
		texts = append(texts, n.JWT.clusterText())
	}
	jwks.put(jwks.place(), texts)
}

func addServiceCluster(resources node, service Service) {
	replicas := clusterNamed(resources, serviceCluster)
	exists := len(replicas.theirs()) < len(resources.field("clusters").items())
	if !exists || len(service.Replicas) > 0 || service.TLS != nil {
		replicas.put(replicas.place(), []string{service.clusterText()})
	}
}

// ownName identifies a filter or an extension of plangate's.
func ownName(item node) string {
	name := item.field("name").text()
	if strings.HasPrefix(name, ownPrefix) {
		return name
	}
	return ""
}

// ownMapper identifies one of the local reply mappers that wiring.Mappers writes.
func ownMapper(mapper node) string {
	for _, condition := range mapper.field("filter", "and_filter", "filters").items() {
		if condition.field("header_filter", "header", "name").text() == door.PendingHeader {
			return door.PendingHeader
		}
	}
	matcher := mapper.field("filter", "metadata_filter", "matcher")
	path := matcher.field("path").items()
	if matcher.field("filter").text() != RateLimit.namespace() || len(path) != 1 {
		return ""
	}
	if path[0].field("key").text() != door.MetadataStatus {
		return ""
	}
	return matcher.field("value", "string_match", "exact").text()
}

// apply puts plangate's parts into the connection manager.
func (m manager) apply(w wiring) {
	for _, list := range m.filterLists() {
		list.put(placeOfFilters(list.theirs(), w), w.Filters())
	}

	early := ownList{m.config, "early_header_mutation_extensions", ownName}
	early.put(0, []string{render("drop_forged_headers", w)})

	var findClient []string
	if !m.findsClientItself() {
		findClient = append(findClient, render("find_client", w))
	}
	m.detectors().put(0, findClient)

	m.raiseLimits(w)

	m.config.ensure("local_reply_config", yaml.MappingNode)
	// The first mapper that matches is the one that counts.
	ownList{m.config.field("local_reply_config"), "mappers", ownMapper}.put(0, w.Mappers())
	m.config.dropIfEmpty("local_reply_config")
}

// comeFirst are the types of the filters that a request passes before it is limited. A
// preflight or a health check that one of them answers needs no key, and costs nothing.
// After grpc_web, a browser's call is plain gRPC, and is refused and charged as such.
var comeFirst = []string{corsType, jwtType, healthCheckType, grpcWebType}

// changeEncoding are the types of the filters that must stand between the client and plangate
// where that reads bodies. plangate asks the API for a plain response. A compressor after
// it would take that for the client's wish, and a decompressor would ask for gzip again.
var changeEncoding = []string{compressorType, decompressorType}

// placeOfFilters returns the index of the user's filter before which plangate's go.
func placeOfFilters(theirs []node, w wiring) int {
	// The last filter is the router. Any other may write the metadata that a rule reads.
	others := theirs[:len(theirs)-1]
	if w.metadataReadBy != "" {
		return len(others)
	}
	if w.readsResponse || w.ReadsBody() {
		return placeAfter(others, slices.Concat(comeFirst, changeEncoding))
	}
	return placeAfter(others, comeFirst)
}

// placeAfter returns the index after the last filter that has one of some types, or 0.
func placeAfter(filters []node, types []string) int {
	place := 0
	for i, filter := range filters {
		if holdsAny(filter, types) {
			place = i + 1
		}
	}
	return place
}

// holdsAny reports whether a filter has one of some types, or may run one that has, as a composite filter does.
func holdsAny(filter node, types []string) bool {
	for part := range filter.descendants() {
		if slices.ContainsFunc(types, func(wanted string) bool { return configOf(part, wanted).exists() }) {
			return true
		}
	}
	return false
}
