package server

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/plangate/plangate/store/breaker"
	"github.com/plangate/plangate/store/memstore"
	"github.com/plangate/plangate/store/redisstore"
	"github.com/plangate/plangate/store/refusals"
)

// RedisConfig is the flags for reaching Redis.
type RedisConfig struct {
	StoreTimeout         time.Duration `default:"750ms" placeholder:"DURATION" help:"The longest trip to Redis. A call may wait as long again for its turn, so keep it below half of Envoy's timeout (default: ${default})."`
	StorePasswordFile    string        `placeholder:"FILE" help:"Redis's password, read again for each new connection."`
	SentinelPasswordFile string        `placeholder:"FILE" help:"The sentinels' password."`
	StoreTLSCA           string        `name:"store-tls-ca" placeholder:"FILE" help:"Who signs Redis's certificate (default: the system's authorities)."`
	StoreTLSCert         string        `name:"store-tls-cert" placeholder:"FILE" help:"A certificate to show Redis."`
	StoreTLSKey          string        `name:"store-tls-key" placeholder:"FILE" help:"Its private key."`
}

func (s *service) openStore(context.Context) (err error) {
	scheme, path, _ := strings.Cut(strings.TrimSpace(s.Store), ":")
	switch scheme = strings.ToLower(scheme); {
	case slices.Contains(redisstore.Schemes, scheme):
		err = s.openRedis()
	case scheme != "memory" && scheme != "sqlite":
		err = errors.New("expected memory, sqlite:PATH, or a URL that starts with " + strings.Join(redisstore.Schemes, "://, ") + "://")
	case s.RedisConfig != RedisConfig{StoreTimeout: s.StoreTimeout}:
		err = fmt.Errorf("a password or certificate for Redis is given, but the store is %s", scheme)
	case scheme == "sqlite":
		s.backend, err = openSQLite(path)
	default:
		s.backend = memstore.New(memstore.Options{})
	}
	if err != nil {
		return fmt.Errorf("--store: %w", err)
	}
	s.closers = append(s.closers, s.backend.Close)
	if s.storeKind = scheme; scheme == "memory" && (s.policy.History != nil || s.Descriptors != "") {
		s.log.Warn("on the memory store each replica counts alone, and counts and daily usage are lost on exit; --store names another")
	}
	if s.counters = s.backend; scheme != "memory" {
		// The other half stays free for answers by on_store_error.
		s.counters = refusals.Wrap(breaker.NewQueue(s.backend, (s.MaxInFlight+1)/2))
	}
	return nil
}

func (s *service) openRedis() (err error) {
	redis.SetLogger(redisLog{s.sampled})
	options := redisstore.Options{Timeout: s.StoreTimeout, OnOutage: s.outageReporter()}
	if s.StorePasswordFile != "" {
		options.Password = func() (string, error) { return readPassword(s.StorePasswordFile) }
		if _, err := options.Password(); err != nil {
			return err
		}
	}
	if s.SentinelPasswordFile != "" {
		if options.SentinelPassword, err = readPassword(s.SentinelPasswordFile); err != nil {
			return err
		}
	}
	if options.TLS, err = s.watchTLS("store-tls", tlsFiles{s.StoreTLSCert, s.StoreTLSKey, s.StoreTLSCA}); err != nil {
		return err
	}
	s.backend, err = redisstore.Open(s.Store, options)
	return err
}

func (s *service) outageReporter() func(server string, cause error) {
	outages := promauto.With(s.metrics).NewCounter(prometheus.CounterOpts{
		Name: "plangate_store_outages_total", Help: "Times that a Redis server failed so often that calls to it were stopped.",
	})
	return func(server string, cause error) {
		log := s.log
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

type redisLog struct{ log *zap.Logger }

func (l redisLog) Printf(_ context.Context, format string, args ...any) {
	l.log.Warn("Redis client", zap.String("says", fmt.Sprintf(format, args...)))
}
