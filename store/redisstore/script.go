package redisstore

import (
	"context"
	"crypto/sha1"
	"embed"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

//go:embed lua
var luaFiles embed.FS

var (
	script     = withConstants(joinLua())
	scriptHash = fmt.Sprintf("%x", sha1.Sum([]byte(script)))
)

// readLua joins the files that match a pattern, in order.
func readLua(pattern string) string {
	// Neither call can fail on embedded files.
	names, _ := fs.Glob(luaFiles, "lua/"+pattern)
	var joined strings.Builder
	for _, name := range names {
		source, _ := luaFiles.ReadFile(name)
		joined.Write(source)
	}
	return joined.String()
}

// joinLua wraps the parts that the usual request does not need in functions. Redis
// runs a script from its top on each call, and defining them costs more than a decision.
func joinLua() string {
	loader := func(name, pattern string) string {
		return "local function " + name + "()\n" + readLua("details.lua") + readLua(pattern) + "end\n"
	}
	quickPath := loader("loadOthersPath", "quick_others.lua") + readLua("quick.lua") + readLua("sums.lua")
	fullPath := loader("loadFullPath", "full/*.lua")
	return readLua("input.lua") + quickPath + fullPath + readLua("batch.lua") + readLua("write.lua") + readLua("items.lua")
}

// onceCmd is a command that go-redis must not resend: after a lost reply, Redis
// may have run it.
type onceCmd struct{ *redis.StringSliceCmd }

func (onceCmd) NoRetry() bool { return true }

func lacksScript(err error) bool { return err != nil && redis.HasErrorPrefix(err, "NOSCRIPT") }

// guessNow is Redis's time, as far as the last reply tells.
func (s *Store) guessNow() time.Time {
	if s.clock != nil {
		return s.clock()
	}
	return time.Now().Add(time.Duration(s.skew.Load()))
}

// encode returns a request from the pool, to be put back once it is answered.
func (s *Store) encode(ctx context.Context, batch []*call) *request {
	r := s.requests.Get().(*request)
	r.reset(s.guessNow())
	var last *namespace
	for _, c := range batch {
		r.add(c)
		if c.operation == opPut {
			continue
		}
		n := s.index.namespaceOf(c.name())
		if n != last && s.cluster == nil {
			r.otherKeys = append(r.otherKeys, n.lists[:]...)
		}
		last = n
	}
	r.deadline, _ = ctx.Deadline()
	r.head = s.appendHead(r.head[:0], r, batch)
	return r
}

// appendHead appends what lua/input.lua reads of the whole batch.
func (s *Store) appendHead(b []byte, r *request, batch []*call) []byte {
	var deadline int64
	wasLate := slices.ContainsFunc(batch, func(c *call) bool { return c.wasLate })
	if s.clock == nil && !r.deadline.IsZero() && !wasLate {
		// The skew is measured after a reply has travelled, so this errs on the early side.
		deadline = r.deadline.Add(time.Duration(s.skew.Load())).UnixMilli()
	}
	b = append(b, bit(s.cluster != nil))
	return appendInts(b, 6, int64(s.expiryMargin()/time.Second), deadline)
}

// expiryMargin is how long a record outlives its entries, as Redis dates an expiry
// from a clock that it read a little earlier.
func (s *Store) expiryMargin() time.Duration {
	if s.clock != nil {
		// An injected clock may stand still.
		return time.Hour
	}
	return time.Second
}

// injectedTime is the time for a script, or "" if it is to ask Redis.
func (s *Store) injectedTime() string {
	if s.clock == nil {
		return ""
	}
	return strconv.FormatInt(s.clock().UnixMilli(), 10)
}

// command runs the script on a request: by its hash, or with its source, which loads it.
func (s *Store) command(ctx context.Context, r *request, withSource bool) onceCmd {
	keyCount := len(r.keys) + len(r.otherKeys)
	args := make([]any, 0, keyCount+9+2*len(r.items))
	if withSource {
		args = append(args, "eval", script, keyCount)
	} else {
		args = append(args, "evalsha", scriptHash, keyCount)
	}
	for i := range r.keys {
		// A pointer goes into an interface with no allocation.
		args = append(args, &r.keys[i])
	}
	for i := range r.otherKeys {
		args = append(args, &r.otherKeys[i])
	}
	args = append(args, s.injectedTime(), r.head, r.terms, r.calls, r.kept, r.itemHeads)
	for _, item := range r.items {
		args = append(args, &item.ID, &item.Text)
	}
	if s.cluster != nil {
		// The client finds the slot only in a string.
		args[3] = *args[3].(*string)
	}
	cmd := redis.NewStringSliceCmd(ctx, args...)
	cmd.SetFirstKeyPos(3)
	return onceCmd{cmd}
}

// decode gives each call its result.
func (s *Store) decode(cmd onceCmd, r *request, batch []*call) {
	items, err := cmd.Result()
	if err != nil {
		for _, c := range batch {
			c.err = err
		}
		if mayHaveRun(err) {
			s.releaseLater(batch, r.deadline)
		}
		if s.cluster != nil && !isRedirect(err) {
			// The script may have run, and its entries for the index are lost with its reply.
			s.index.scanSoon()
		}
		return
	}
	answers := reply{items: items}
	now, entries := answers.head()
	s.skew.Store(int64(time.Until(now)))
	s.index.queue(entries)
	for _, c := range batch {
		answers.answer(c, now)
	}
}
