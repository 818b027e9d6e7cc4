// Package controller runs go-control-plane's xDS server for tests, as Envoy Gateway
// runs it for its rate limit service.
package controller

import (
	"crypto/tls"
	"net"
	"sync/atomic"
	"testing"

	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"github.com/envoyproxy/go-control-plane/pkg/cache/types"
	"github.com/envoyproxy/go-control-plane/pkg/cache/v3"
	"github.com/envoyproxy/go-control-plane/pkg/resource/v3"
	"github.com/envoyproxy/go-control-plane/pkg/server/v3"
	rlsconf "github.com/envoyproxy/go-control-plane/ratelimit/config/ratelimit/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
)

// NodeID is the only node to which a Controller sends anything.
const NodeID = "envoy-ratelimit"

// Controller is a running xDS server.
type Controller struct {
	t      testing.TB
	cache  cache.SnapshotCache
	server *grpc.Server

	lastRequest atomic.Pointer[discoveryv3.DiscoveryRequest]
}

// Start serves on an address until Stop or the end of the test. A nil config means plain text.
func Start(t testing.TB, address string, config *tls.Config) *Controller {
	t.Helper()
	var options []grpc.ServerOption
	if config != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(config)))
	}
	c := &Controller{t: t, cache: cache.NewSnapshotCache(false, cache.IDHash{}, nil), server: grpc.NewServer(options...)}
	callbacks := server.CallbackFuncs{StreamRequestFunc: c.record}
	discoveryv3.RegisterAggregatedDiscoveryServiceServer(c.server, server.NewServer(t.Context(), c.cache, callbacks))
	listener, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = c.server.Serve(listener) }() // It returns on Stop.
	t.Cleanup(c.Stop)
	return c
}

// Stop cuts every stream.
func (c *Controller) Stop() { c.server.Stop() }

// Set replaces all resources.
func (c *Controller) Set(version string, configs ...*rlsconf.RateLimitConfig) {
	c.t.Helper()
	var resources []types.Resource
	for _, config := range configs {
		resources = append(resources, config)
	}
	snapshot, err := cache.NewSnapshot(version, map[resource.Type][]types.Resource{resource.RateLimitConfigType: resources})
	if err == nil {
		err = c.cache.SetSnapshot(c.t.Context(), NodeID, snapshot)
	}
	if err != nil {
		c.t.Error(err)
	}
}

func (c *Controller) record(_ int64, request *discoveryv3.DiscoveryRequest) error {
	c.lastRequest.Store(request)
	return nil
}

// LastRequest returns the newest request of any client, or nil. Its version is the
// last that the client accepted, and it has an ErrorDetail if it is a NACK.
func (c *Controller) LastRequest() *discoveryv3.DiscoveryRequest { return c.lastRequest.Load() }
