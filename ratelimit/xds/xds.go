// Package xds receives envoyproxy/ratelimit's descriptor configs from a controller,
// such as Envoy Gateway. It speaks the aggregated discovery service in its state of
// the world form, where each response replaces all resources.
package xds

import (
	"context"
	"crypto/tls"
	"fmt"
	"math/rand/v2"
	"net"
	"strings"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	rlsconf "github.com/envoyproxy/go-control-plane/ratelimit/config/ratelimit/v3"
	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/structpb"
)

// ResourceType is the type of the resources that a Client asks for.
const ResourceType = "type.googleapis.com/ratelimit.config.ratelimit.v3.RateLimitConfig"

const (
	// The wait before connecting again doubles from firstRetry to longestRetry.
	firstRetry   = 100 * time.Millisecond
	longestRetry = 2 * time.Second
	// rejectAgainAfter slows a controller that answers each NACK with the same
	// config, as go-control-plane's does.
	rejectAgainAfter = 500 * time.Millisecond
	// maxResponse is in bytes.
	maxResponse = 256 << 20
)

// Client keeps a stream open to one controller.
type Client struct {
	// Server is HOST:PORT or unix:PATH.
	Server string
	// NodeID and NodeMetadata tell the controller who is asking.
	NodeID       string
	NodeMetadata map[string]string
	// Headers are sent with each stream.
	Headers map[string]string
	// TLS is called for each connection, so certificates may rotate. Nil means plain text.
	TLS func() *tls.Config
	// Apply puts a whole set of resources in force. Its error goes to the controller in a NACK.
	Apply func([]*rlsconf.RateLimitConfig) error
	// Rejected hears of each version that was not applied.
	Rejected func()
	// Connected is 1 while a stream is open on which the controller has answered.
	Connected prometheus.Gauge
	Log       *zap.Logger
}

// Run follows the controller until ctx ends. While it is away, what was last applied stays.
func (c *Client) Run(ctx context.Context) {
	wait := firstRetry
	var lastFailure string
	for {
		began := time.Now()
		answered, err := c.follow(ctx)
		c.Connected.Set(0)
		if ctx.Err() != nil {
			return
		}
		if answered || err.Error() != lastFailure {
			lastFailure = err.Error()
			c.Log.Warn("no stream to the xDS server; the last config stays in force while plangate tries again",
				zap.String("server", c.Server), zap.Error(err))
		}
		if time.Since(began) > longestRetry {
			wait = firstRetry
		}
		// The random half keeps replicas from all coming back at one moment.
		sleep(ctx, wait/2+rand.N(wait/2))
		wait = min(2*wait, longestRetry)
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// follow runs one stream until it fails, and reports whether the controller answered on it.
func (c *Client) follow(ctx context.Context) (answered bool, err error) {
	conn, err := c.connect()
	if err != nil {
		return false, err
	}
	defer conn.Close()
	ctx = metadata.NewOutgoingContext(ctx, metadata.New(c.Headers))
	stream, err := discoveryv3.NewAggregatedDiscoveryServiceClient(conn).StreamAggregatedResources(ctx)
	if err != nil {
		return false, err
	}

	// A stream starts with no version. A controller that has restarted counts from 1
	// again, and would hold back a new config that has the number of ours.
	request := &discoveryv3.DiscoveryRequest{Node: c.node(), TypeUrl: ResourceType}
	var lastVersion string
	for {
		// If sending fails, receiving gives the cause.
		_ = stream.Send(request)
		response, err := stream.Recv()
		if err != nil {
			return answered, err
		}
		answered = true
		c.Connected.Set(1)

		version := response.GetVersionInfo()
		wasRejected := request.GetErrorDetail() != nil && version == lastVersion
		lastVersion = version
		err = c.apply(response)
		request = acknowledge(request, response, err)
		switch {
		case err == nil:
			c.Log.Info("loaded descriptors over xDS", zap.String("version", version), zap.Int("resources", len(response.GetResources())))
		case wasRejected:
			sleep(ctx, rejectAgainAfter)
		default:
			c.Rejected()
			c.Log.Error("rejected descriptors from xDS; the last config stays in force", zap.String("version", version), zap.Error(err))
		}
	}
}

// acknowledge returns the request that follows a response: an ACK or, if there
// was a fault, a NACK. A NACK repeats the last version that was accepted.
func acknowledge(last *discoveryv3.DiscoveryRequest, response *discoveryv3.DiscoveryResponse, fault error) *discoveryv3.DiscoveryRequest {
	next := &discoveryv3.DiscoveryRequest{
		Node:          last.GetNode(),
		TypeUrl:       ResourceType,
		VersionInfo:   response.GetVersionInfo(),
		ResponseNonce: response.GetNonce(),
	}
	if fault != nil {
		next.VersionInfo = last.GetVersionInfo()
		next.ErrorDetail = status.New(codes.InvalidArgument, fault.Error()).Proto()
	}
	return next
}

func (c *Client) connect() (*grpc.ClientConn, error) {
	transport := insecure.NewCredentials()
	if c.TLS != nil {
		transport = credentials.NewTLS(c.TLS())
	}
	network := "tcp"
	authority := c.Server
	address, isSocket := strings.CutPrefix(c.Server, "unix:")
	if isSocket {
		network = "unix"
		authority = "localhost"
		address = strings.TrimPrefix(address, "//")
	}
	// Go's own dialer sends TCP keepalives every 15 seconds, and so notices a
	// controller that vanished. gRPC's would leave that to the system's two hours.
	dial := func(ctx context.Context, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	return grpc.NewClient("passthrough:///"+authority,
		grpc.WithTransportCredentials(transport),
		grpc.WithContextDialer(dial),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxResponse)))
}

func (c *Client) node() *corev3.Node {
	fields := map[string]*structpb.Value{}
	for name, value := range c.NodeMetadata {
		fields[name] = structpb.NewStringValue(value)
	}
	return &corev3.Node{Id: c.NodeID, UserAgentName: "plangate", Metadata: &structpb.Struct{Fields: fields}}
}

func (c *Client) apply(response *discoveryv3.DiscoveryResponse) error {
	if response.GetTypeUrl() != ResourceType {
		return fmt.Errorf("the response has the type %q, not %q", response.GetTypeUrl(), ResourceType)
	}
	resources := make([]*rlsconf.RateLimitConfig, len(response.GetResources()))
	for i, packed := range response.GetResources() {
		resources[i] = new(rlsconf.RateLimitConfig)
		err := packed.UnmarshalTo(resources[i])
		if err != nil {
			return fmt.Errorf("resource %d: %w", i+1, err)
		}
	}
	return c.Apply(resources)
}
