package redisstore

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/plangate/plangate/store"
)

// A note's name has no hash tag, which spreads notes over a cluster.
func noteKey(namespace, name string) string { return namespace + ":note:" + name }

// Note implements store.Board.
func (s *Store) Note(ctx context.Context, namespace, name string) (string, error) {
	value, err := s.client.Get(ctx, noteKey(namespace, name)).Result()
	if errors.Is(err, redis.Nil) {
		return "", nil
	}
	return value, err
}

// SetNote implements store.Board.
func (s *Store) SetNote(ctx context.Context, namespace, name, value string, keep time.Duration) error {
	if value == "" {
		return s.client.Del(ctx, noteKey(namespace, name)).Err()
	}
	return s.client.Set(ctx, noteKey(namespace, name), value, keep).Err()
}

var sharedLogScript = redis.NewScript(withConstants(readLua("tasks/shared_log.lua")))

// Exchange implements store.Board.
func (s *Store) Exchange(ctx context.Context, namespace, log, cursor, entry string) (entries []string, next string, err error) {
	// The name is outside those of records. Its hash tag keeps both keys in one slot.
	name := namespace + ":log:{" + log + "}"
	word := strconv.FormatUint(rand.Uint64(), 36)
	reply, err := sharedLogScript.Run(ctx, s.client, []string{name + ":newest", name}, cursor, entry, word).StringSlice()
	if err != nil {
		return nil, "", err
	}
	if len(reply) == 0 {
		return nil, "", store.ErrLogGap
	}
	for _, listed := range reply[1:] {
		_, text, _ := strings.Cut(listed, " ")
		if text != "" {
			entries = append(entries, text)
		}
	}
	return entries, reply[0], nil
}
