package redisstore

import (
	"context"
	"crypto/sha1"
	"embed"
	"fmt"
	"io/fs"
	"strconv"

	"github.com/redis/go-redis/v9"
)

//go:embed lua/*.lua
var luaFiles embed.FS

var (
	script     = joinLua()
	scriptHash = fmt.Sprintf("%x", sha1.Sum([]byte(script)))
)

func joinLua() string {
	// Neither call can fail on embedded files.
	names, _ := fs.Glob(luaFiles, "lua/*.lua")
	var joined []byte
	for _, name := range names {
		source, _ := luaFiles.ReadFile(name)
		joined = append(joined, source...)
	}
	return string(joined)
}

// onceCmd is a command that go-redis must not resend: after a lost reply, Redis
// may have run it.
type onceCmd struct{ *redis.StringSliceCmd }

func (onceCmd) NoRetry() bool { return true }

// runScript runs the script on a request, and loads it if Redis lacks it.
func (s *Store) runScript(ctx context.Context, r *request) ([]string, error) {
	// A record outlives its entries by a second, as Redis dates an expiry from
	// a clock that it read a little earlier. An injected clock may stand still.
	now, margin := "", "1"
	if s.clock != nil {
		now, margin = strconv.FormatInt(s.clock().UnixMilli(), 10), "3600"
	}
	args := append(make([]any, 0, len(r.keys)+7), "evalsha", scriptHash, len(r.keys))
	for i := range r.keys {
		args = append(args, &r.keys[i])
	}
	args = append(args, now, margin, r.terms, r.txns)

	cmd := onceCmd{redis.NewStringSliceCmd(ctx, args...)}
	if err := s.client.Process(ctx, cmd); redis.HasErrorPrefix(err, "NOSCRIPT") {
		args[0], args[1] = "eval", script
		cmd = onceCmd{redis.NewStringSliceCmd(ctx, args...)}
		_ = s.client.Process(ctx, cmd) // cmd keeps the error.
	}
	return cmd.Result()
}
