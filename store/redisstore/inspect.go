package redisstore

import (
	"context"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/plangate/plangate/store"
)

// Client is the store's connection, for other data that shares its Redis. It
// never retries a command.
func (s *Store) Client() redis.UniversalClient { return s.client }

var globEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`)

// Each implements store.Inspector. It scans all of Redis, a little at a time.
func (s *Store) Each(ctx context.Context, prefix, infix string, visit func(name string, data []byte) error) error {
	pattern := globEscaper.Replace(prefix) + "*" + globEscaper.Replace(infix) + "*"
	return s.scan(ctx, pattern, func(names []string) error {
		records, err := store.ReadRecords(ctx, s, names)
		if err != nil {
			return err
		}
		for _, record := range records {
			err = visit(record.Name, record.Data)
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// scan visits the keys of every primary that match a pattern, one page at a time.
func (s *Store) scan(ctx context.Context, pattern string, visit func(names []string) error) error {
	primaries, err := s.primaries(ctx)
	if err != nil {
		return err
	}
	for _, primary := range primaries {
		err = scanServer(ctx, primary, pattern, visit)
		if err != nil {
			return err
		}
	}
	return nil
}

func scanServer(ctx context.Context, server redis.Cmdable, pattern string, visit func([]string) error) error {
	var cursor uint64
	for {
		names, next, err := server.Scan(ctx, cursor, pattern, pageSize).Result()
		if err != nil {
			return err
		}
		err = visit(names)
		if err != nil {
			return err
		}
		if next == 0 {
			return nil
		}
		cursor = next
	}
}

// Amend implements store.Inspector.
func (s *Store) Amend(ctx context.Context, key store.Key, change store.Amendment) error {
	return s.do(ctx, &call{operation: opAmend, change: &recordChange{key: key, amendment: change}})
}

// Now implements store.Inspector.
func (s *Store) Now(ctx context.Context) (time.Time, error) {
	if s.clock != nil {
		return s.clock(), nil
	}
	return s.client.Time(ctx).Result()
}
