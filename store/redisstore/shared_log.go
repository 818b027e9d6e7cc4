package redisstore

import (
	"context"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/plangate/plangate/store"
)

var sharedLogScript = redis.NewScript(readLua("tasks/shared_log.lua"))

// Exchange implements store.SharedLog.
func (s *Store) Exchange(ctx context.Context, namespace, cursor, entry string) (entries []string, next string, err error) {
	// The name is outside those of records. Its hash tag keeps both keys in one slot.
	name := namespace + ":log:{log}"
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
		entries = append(entries, text)
	}
	return entries, reply[0], nil
}
