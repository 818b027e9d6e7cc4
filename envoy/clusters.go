package envoy

// cluster is the data of the templates in clusters.tmpl.
type cluster struct {
	Name      string
	Addresses []Address
	// TLS is nil for plain text.
	TLS *TLS
	// LabelsHosts gives each endpoint the label by which Envoy picks its TLS settings.
	LabelsHosts bool
}

// clusterText returns the cluster of plangate's replicas, as a YAML map.
func (s Service) clusterText() string {
	replicas := s.Replicas
	if len(replicas) == 0 {
		replicas = []Address{DefaultReplica}
	}
	return render("service_cluster", cluster{Name: serviceCluster, Addresses: replicas, TLS: s.TLS})
}

// apiCluster is the API's servers, as the standalone config reaches them.
type apiCluster struct {
	cluster
	Protocol Protocol
	// OnlyHTTP1 is set on the cluster for WebSockets, which few servers take over HTTP/2.
	OnlyHTTP1 bool
	// CA signs the certificates of HTTPS servers.
	CA string
}

// ServerTLS says how to check the certificate of each HTTPS server, by its own name.
func (c apiCluster) ServerTLS() []*TLS {
	if c.Protocol != HTTPS {
		return nil
	}
	var hosts []string
	for _, address := range c.Addresses {
		hosts = append(hosts, address.Host)
	}
	var all []*TLS
	for _, host := range sortedSet(hosts) {
		all = append(all, &TLS{CA: c.CA, Name: host})
	}
	return all
}
