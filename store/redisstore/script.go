package redisstore

import (
	"context"
	"crypto/sha1"
	"embed"
	"fmt"
	"io/fs"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
)

//go:embed lua
var luaFiles embed.FS

var (
	script     = joinLua()
	scriptHash = fmt.Sprintf("%x", sha1.Sum([]byte(script)))
)

// joinLua wraps the full path in a function. Redis runs a script from its top on
// each call, and defining that path costs more than a usual decision.
func joinLua() string {
	join := func(pattern string) (joined string) {
		// Neither call can fail on embedded files.
		names, _ := fs.Glob(luaFiles, "lua/"+pattern)
		for _, name := range names {
			source, _ := luaFiles.ReadFile(name)
			joined += string(source)
		}
		return joined
	}
	return join("input.lua") + join("quick.lua") + "local function loadFullPath()\n" + join("full/*.lua") + "end\n" + join("batch.lua")
}

// onceCmd is a command that go-redis must not resend: after a lost reply, Redis
// may have run it.
type onceCmd struct{ *redis.StringSliceCmd }

func (onceCmd) NoRetry() bool { return true }

func lacksScript(err error) bool { return err != nil && redis.HasErrorPrefix(err, "NOSCRIPT") }

// encode returns a request from the pool, to be put back once it is answered.
func (s *Store) encode(batch []*call) *request {
	r := s.requests.Get().(*request)
	r.reset()
	guess := time.Now().Add(time.Duration(s.skew.Load()))
	if s.clock != nil {
		guess = s.clock()
	}
	for _, c := range batch {
		r.add(c, guess)
	}
	return r
}

// command runs the script on a request: by its hash, or with its source, which loads it.
func (s *Store) command(ctx context.Context, r *request, withSource bool) onceCmd {
	// A record outlives its entries by a second, as Redis dates an expiry from
	// a clock that it read a little earlier. An injected clock may stand still.
	now, margin := "", "1"
	if s.clock != nil {
		now, margin = strconv.FormatInt(s.clock().UnixMilli(), 10), "3600"
	}
	args := append(make([]any, 0, len(r.keys)+7), "evalsha", scriptHash, len(r.keys))
	if withSource {
		args[0], args[1] = "eval", script
	}
	for i := range r.keys {
		args = append(args, &r.keys[i])
	}
	if s.cluster != nil {
		// The client finds the slot only in a string.
		args[3] = r.keys[0]
	}
	cmd := redis.NewStringSliceCmd(ctx, append(args, now, margin, r.terms, r.txns)...)
	cmd.SetFirstKeyPos(3)
	return onceCmd{cmd}
}

// decode gives each call its result.
func (s *Store) decode(cmd onceCmd, batch []*call) {
	items, err := cmd.Result()
	if err != nil {
		for _, c := range batch {
			c.err = err
		}
		return
	}
	answers := reply{items: items}
	answers.next()
	now := time.UnixMilli(answers.number(6))
	s.skew.Store(int64(time.Until(now)))
	for _, c := range batch {
		answers.answer(c, now)
	}
}
