package stores

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/plangate/plangate/cmd/internal/process"
	"github.com/plangate/plangate/cmd/internal/tlsfiles"
	"github.com/plangate/plangate/store/redisstore"
)

// RedisFlags is the flags for reaching Redis.
type RedisFlags struct {
	StoreTimeout         time.Duration `default:"750ms" placeholder:"DURATION" help:"The longest trip to Redis. A call may wait as long again for its turn, so keep it below half of Envoy's timeout (default: ${default})."`
	StorePasswordFile    string        `placeholder:"FILE" help:"Redis's password, read again for each new connection."`
	SentinelPasswordFile string        `placeholder:"FILE" help:"The sentinels' password."`
	StoreTLSCA           string        `name:"store-tls-ca" placeholder:"FILE" help:"Who signs Redis's certificate (default: the system's authorities)."`
	StoreTLSCert         string        `name:"store-tls-cert" placeholder:"FILE" help:"A certificate to show Redis."`
	StoreTLSKey          string        `name:"store-tls-key" placeholder:"FILE" help:"Its private key."`
}

// hasCredentials reports whether a flag gives a password or a certificate.
func (c RedisFlags) hasCredentials() bool {
	return c.StorePasswordFile+c.SentinelPasswordFile+c.StoreTLSCA+c.StoreTLSCert+c.StoreTLSKey != ""
}

func openRedis(url string, config RedisFlags, env process.Env) (*redisstore.Store, error) {
	redis.SetLogger(redisLog{env.Sampled})
	options := redisstore.Options{Timeout: config.StoreTimeout, OnOutage: newOutageReporter(env), OnSweepFailure: env.LogStoreFailure}
	var err error
	if config.StorePasswordFile != "" {
		options.Password = func() (string, error) { return readPassword(config.StorePasswordFile) }
		_, err := options.Password()
		if err != nil {
			return nil, err
		}
	}
	if config.SentinelPasswordFile != "" {
		options.SentinelPassword, err = readPassword(config.SentinelPasswordFile)
		if err != nil {
			return nil, err
		}
	}
	files := tlsfiles.Files{Cert: config.StoreTLSCert, Key: config.StoreTLSKey, CA: config.StoreTLSCA}
	options.TLS, err = tlsfiles.Watch(env.Watcher, "store-tls", files)
	if err != nil {
		return nil, err
	}
	return redisstore.Open(url, options)
}

func newOutageReporter(env process.Env) func(server string, cause error) {
	outages := promauto.With(env.Metrics).NewCounter(prometheus.CounterOpts{
		Name: "plangate_store_outages_total", Help: "Times that a Redis server failed so often that calls to it were stopped.",
	})
	return func(server string, cause error) {
		log := env.Log
		if server != "" {
			log = log.With(zap.String("server", server))
		}
		if cause == nil {
			log.Info("Redis answers again")
			return
		}
		outages.Inc()
		log.Error("Redis is failing; calls to it are stopped until it recovers", zap.Error(cause))
	}
}

// readPassword drops what an editor or echo puts around a password.
func readPassword(path string) (string, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		// The error would quote the path, which may be the password itself, given by mistake.
		return "", fmt.Errorf("cannot read the password file: %w", errors.Unwrap(err))
	}
	password := strings.TrimSpace(strings.TrimPrefix(string(content), "\ufeff"))
	if password == "" || strings.ContainsAny(password, "\r\n\x00") {
		return "", fmt.Errorf("%s must hold one line of UTF-8: the password", path)
	}
	return password, nil
}

// redisLog takes the place of go-redis's own logger.
type redisLog struct{ log *zap.Logger }

func (l redisLog) Printf(_ context.Context, format string, args ...any) {
	l.log.Warn("Redis client", zap.String("says", fmt.Sprintf(format, args...)))
}
