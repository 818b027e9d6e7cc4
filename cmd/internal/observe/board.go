package observe

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"time"

	"github.com/redis/go-redis/v9"
)

// Board is a Redis hash in which replicas show each other their activity. It
// expires when all are idle.
type Board struct {
	client redis.UniversalClient
	// replica is this one's field.
	replica string
	// postedLists says that this replica's entry has a top list or a shared bucket.
	postedLists bool
	// sweptAt is when it last removed the entries of replicas that are gone.
	sweptAt time.Time
}

// NewBoard returns a board on which this replica has a new name.
func NewBoard(client redis.UniversalClient) *Board {
	return &Board{client: client, replica: rand.Text()}
}

func boardKey(namespace string) string { return namespace + ":activity" }

// postScript never leaves the hash without its expiry: where an ACL forbids
// EXPIRE, the first one fails before anything is written.
const postScript = `
redis.call("EXPIRE", KEYS[1], ARGV[3])
redis.call("HSET", KEYS[1], ARGV[1], ARGV[2])
return redis.call("EXPIRE", KEYS[1], ARGV[3])`

// Post replaces this replica's entry, unless that would tell the others nothing.
// It is for one goroutine.
func (b *Board) Post(ctx context.Context, namespace string, a Activity) error {
	hasLists := len(a.Top) > 0 || len(a.SharedBuckets) > 0
	justDecided := len(a.Seconds) > 0 && a.Seconds[len(a.Seconds)-1].At == a.At
	if !justDecided && !hasLists && !b.postedLists {
		return nil
	}
	entry, _ := json.Marshal(a) // Strings and numbers always marshal.
	key := boardKey(namespace)
	err := b.client.Eval(ctx, postScript, []string{key}, b.replica, entry, int(historySpan.Seconds())).Err()
	if err != nil {
		return err
	}
	b.postedLists = hasLists
	now := time.Unix(a.At, 0)
	if now.Sub(b.sweptAt) < historySpan {
		return nil
	}
	b.sweptAt = now
	_, gone, err := b.read(ctx, key, now)
	if len(gone) > 0 {
		return b.client.HDel(ctx, key, gone...).Err()
	}
	return err
}

// Others returns the activity of the other replicas that have had any in the last few minutes.
func (b *Board) Others(ctx context.Context, namespace string, now time.Time) ([]Activity, error) {
	others, _, err := b.read(ctx, boardKey(namespace), now)
	return others, err
}

func (b *Board) read(ctx context.Context, key string, now time.Time) (others []Activity, gone []string, err error) {
	entries, err := b.client.HGetAll(ctx, key).Result()
	for replica, entry := range entries {
		var a Activity
		unreadable := json.Unmarshal([]byte(entry), &a)
		if unreadable != nil || !isWithin(historySpan, a.At, now.Unix()) {
			gone = append(gone, replica)
		} else if replica != b.replica {
			others = append(others, a)
		}
	}
	return others, gone, err
}
