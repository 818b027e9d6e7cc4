package server

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/memstore"
	"github.com/plangate/plangate/store/redisstore"
	"github.com/plangate/plangate/store/refusals"
)

func openStore(url string, log *zap.Logger) (store.Store, error) {
	switch scheme, _, _ := strings.Cut(url, ":"); strings.ToLower(scheme) {
	case "memory":
		return memstore.New(memstore.Options{}), nil
	case "redis", "rediss", "unix":
		redis.SetLogger(redisLog{log})
		s, err := redisstore.Open(url, redisstore.Options{})
		if err != nil {
			return nil, fmt.Errorf("--store: %w", err)
		}
		return refusals.Wrap(s), nil
	}
	return nil, errors.New("--store: expected memory, or a URL that starts with redis://, rediss:// or unix://")
}

type redisLog struct{ log *zap.Logger }

func (l redisLog) Printf(_ context.Context, format string, args ...any) {
	l.log.Warn("Redis client", zap.String("says", fmt.Sprintf(format, args...)))
}
