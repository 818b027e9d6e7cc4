package upgrade

import (
	"context"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/plangate/plangate/store/redisstore"
)

// FromRedis returns a namespace of a Redis.
func FromRedis(s *redisstore.Store, namespace string) *Source {
	return &Source{namespace: namespace, store: s, rest: inRedis{client: s.Client(), hash: namespace + ":{keys}", markKey: namespace + ":books"}}
}

// inRedis uses only commands that the documented ACL has always had.
type inRedis struct {
	client redis.UniversalClient
	// hash has the entries. Its name starts that of the audit trail.
	hash string
	// markKey has no braces, or a scan would take it for a record.
	markKey string
}

const markScript = `
local id = redis.call("GET", KEYS[1])
if id then return id end
if ARGV[1] ~= "" then redis.call("SET", KEYS[1], ARGV[1]) end
return ARGV[1]`

func (r inRedis) mark(ctx context.Context, id string) (string, error) {
	return r.client.Eval(ctx, markScript, []string{r.markKey}, id).Text()
}

func (r inRedis) hasEntries(ctx context.Context) (bool, error) {
	const noSuchKey = -2
	left, err := r.client.Do(ctx, "PTTL", r.hash).Int()
	return left != noSuchKey, err
}

func (r inRedis) entries(ctx context.Context, after string) ([]string, string, error) {
	cursor, _ := strconv.ParseUint(after, 10, 64) // "" is 0.
	pairs, cursor, err := r.client.HScan(ctx, r.hash, cursor, "", pageSize).Result()
	if cursor == 0 {
		return pairs, "", err
	}
	return pairs, strconv.FormatUint(cursor, 10), err
}

// auditLines reads a sorted set. The members that start with a zero byte are the whole
// trail: each goes on with an ID, an account and a text, with zero bytes between.
func (r inRedis) auditLines(ctx context.Context, after string) (texts []string, next string, err error) {
	members, err := r.between(ctx, r.hash+":journal", after, "\x01")
	for _, member := range members {
		texts = append(texts, member[strings.LastIndexByte(member, 0)+1:])
		next = member
	}
	return texts, next, err
}

func (r inRedis) members(ctx context.Context, record, after, before string) ([]string, error) {
	return r.between(ctx, record+":@set", after, before)
}

func (r inRedis) between(ctx context.Context, set, after, before string) ([]string, error) {
	return r.client.ZRangeArgs(ctx, redis.ZRangeArgs{Key: set, Start: "(" + after, Stop: "(" + before, ByLex: true, Count: pageSize}).Result()
}

func (inRedis) close() error { return nil }
