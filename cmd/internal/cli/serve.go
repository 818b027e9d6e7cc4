package cli

import (
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/plangate/plangate/cmd/internal/server"
)

type serveCommand struct {
	server.Config
	LogLevel zapcore.Level `default:"info" placeholder:"LEVEL" help:"debug, info, warn or error (default: ${default})."`
}

func (serveCommand) Help() string {
	return `One port serves ext_authz, the RateLimitService, gRPC health and reflection. Whoever can reach it can spend any caller's limits, so let only Envoy in.

The memory store suits one replica, and forgets its counts on exit. Replicas that share a Redis share their limits exactly.

The books keep managed keys, accounts, credit and the record of each call. A SQLite store has them in its file; with Redis, give --books.

The policy and certificates are loaded again when they change, and on SIGHUP.

  plangate serve
  plangate serve --store redis://127.0.0.1:6379 --grpc 0.0.0.0:8081
  plangate serve --store redis://127.0.0.1:6379 --books postgres://plangate@127.0.0.1/plangate`
}

func (cmd *serveCommand) Run(c *console) error {
	return server.Run(c.ctx, cmd.Config, cmd.logger(c))
}

// logger writes one line of JSON for each entry.
func (cmd *serveCommand) logger(c *console) *zap.Logger {
	encoding := zap.NewProductionEncoderConfig()
	encoding.EncodeTime = zapcore.RFC3339NanoTimeEncoder
	return zap.New(zapcore.NewCore(zapcore.NewJSONEncoder(encoding), zapcore.Lock(zapcore.AddSync(c.err)), cmd.LogLevel))
}
