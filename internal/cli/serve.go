package cli

import (
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/plangate/plangate/internal/server"
)

type serveCommand struct {
	policyFlag
	Store    string        `default:"memory" placeholder:"URL" help:"Where to count: memory, redis://HOST:PORT, rediss://HOST:PORT or unix:///PATH (default: ${default})."`
	GRPC     string        `name:"grpc" default:"127.0.0.1:8081" placeholder:"IP:PORT" help:"Where Envoy calls (default: ${default})."`
	Admin    string        `default:"127.0.0.1:8080" placeholder:"IP:PORT" help:"Where /healthz and /readyz are (default: ${default})."`
	Domain   string        `default:"plangate" help:"The rate limit domain for which the policy answers."`
	LogLevel zapcore.Level `default:"info" placeholder:"LEVEL" help:"debug, info, warn or error (default: ${default})."`
}

func (serveCommand) Help() string {
	return `One port serves ext_authz, the RateLimitService, gRPC health and reflection. Whoever can reach it can spend any caller's limits, so let only Envoy in.

The memory store suits one replica, and forgets its counts on exit. Replicas that share a Redis share their limits exactly.

  plangate serve
  plangate serve --store redis://127.0.0.1:6379 --grpc 0.0.0.0:8081`
}

func (cmd *serveCommand) Run(c *console) error {
	policy, err := cmd.load()
	if err != nil {
		return err
	}
	encoding := zap.NewProductionEncoderConfig()
	encoding.EncodeTime = zapcore.RFC3339NanoTimeEncoder
	log := zap.New(zapcore.NewCore(zapcore.NewJSONEncoder(encoding), zapcore.Lock(zapcore.AddSync(c.err)), cmd.LogLevel))
	return server.Run(c.ctx, server.Config{Policy: policy, Store: cmd.Store, GRPC: cmd.GRPC, Admin: cmd.Admin, Domain: cmd.Domain, Log: log})
}
