package server

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/plangate/plangate/store/memstore"
	"github.com/plangate/plangate/store/redisstore"
	"github.com/plangate/plangate/store/refusals"
)

func (s *service) openStore(context.Context) (err error) {
	switch scheme, path, _ := strings.Cut(s.Store, ":"); strings.ToLower(scheme) {
	case "memory":
		s.backend = memstore.New(memstore.Options{})
		s.counters = s.backend
	case "sqlite":
		s.backend, err = openSQLite(path)
		s.counters = refusals.Wrap(s.backend)
	case "redis", "rediss", "unix":
		redis.SetLogger(redisLog{s.sampled})
		s.backend, err = redisstore.Open(s.Store, redisstore.Options{})
		s.counters = refusals.Wrap(s.backend)
	default:
		err = errors.New("expected memory, sqlite:PATH, or a URL that starts with redis://, rediss:// or unix://")
	}
	if err != nil {
		return fmt.Errorf("--store: %w", err)
	}
	s.closers = append(s.closers, s.backend.Close)
	return nil
}

type redisLog struct{ log *zap.Logger }

func (l redisLog) Printf(_ context.Context, format string, args ...any) {
	l.log.Warn("Redis client", zap.String("says", fmt.Sprintf(format, args...)))
}
