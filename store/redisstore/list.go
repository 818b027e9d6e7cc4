package redisstore

import (
	"context"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

// pageSize is how many keys one command or pipeline covers, so that none keeps decisions waiting.
const pageSize = 500

// Names implements store.Lister.
func (s *Store) Names(ctx context.Context, prefix, after string, limit int) ([]string, error) {
	return s.page(ctx, indexNames, prefix, after, limit)
}

// Banned implements store.Lister.
func (s *Store) Banned(ctx context.Context, prefix, after string, limit int) ([]string, error) {
	now, err := s.Now(ctx)
	if err != nil {
		return nil, err
	}
	var banned []string
	// The index may still have a ban that has just ended, or whose record was evicted.
	for len(banned) < limit {
		wanted := limit - len(banned)
		names, err := s.page(ctx, indexBans, prefix, after, wanted)
		if err != nil {
			return nil, err
		}
		records, err := s.Read(ctx, names)
		if err != nil {
			return nil, err
		}
		for i, data := range records {
			if ledger.BannedUntil(data) > now.UnixMilli() {
				banned = append(banned, names[i])
			}
		}
		if len(names) < wanted {
			break
		}
		after = names[len(names)-1]
	}
	return banned, nil
}

// page lists some names from one part of the index.
func (s *Store) page(ctx context.Context, part, prefix, after string, limit int) ([]string, error) {
	namespace := store.Namespace(prefix)
	err := s.index.complete(ctx, namespace)
	if err != nil {
		return nil, err
	}
	from := "[" + prefix
	if after >= prefix {
		from = "(" + after
	}
	return s.members(ctx, indexKey(namespace, part), from, "("+prefix+"\xff", limit)
}

// members lists a sorted set whose scores are all 0, between bounds as Redis writes them.
func (s *Store) members(ctx context.Context, key, from, to string, limit int) ([]string, error) {
	if limit <= 0 {
		return nil, nil
	}
	return s.client.ZRangeArgs(ctx, redis.ZRangeArgs{Key: key, Start: from, Stop: to, ByLex: true, Count: int64(limit)}).Result()
}

// Read implements store.Lister.
func (s *Store) Read(ctx context.Context, names []string) ([][]byte, error) {
	records, err := s.readStrings(ctx, names)
	for i, data := range records {
		// A record with no entries only waits for the sweeper.
		if len(data) <= 1 {
			records[i] = nil
		}
	}
	return records, err
}

// readStrings returns nil for a key that is absent or no string, where GET would fail.
func (s *Store) readStrings(ctx context.Context, names []string) ([][]byte, error) {
	perCommand := pageSize
	if s.cluster != nil {
		// The keys of one command must share a slot.
		perCommand = 1
	}
	values := make([][]byte, 0, len(names))
	for page := range slices.Chunk(names, pageSize) {
		pipeline := s.client.Pipeline()
		var commands []*redis.SliceCmd
		for some := range slices.Chunk(page, perCommand) {
			commands = append(commands, pipeline.MGet(ctx, some...))
		}
		_, err := pipeline.Exec(ctx)
		if err != nil {
			return nil, err
		}
		for _, command := range commands {
			for _, value := range command.Val() {
				var data []byte
				if text, ok := value.(string); ok {
					data = []byte(text)
				}
				values = append(values, data)
			}
		}
	}
	return values, nil
}
