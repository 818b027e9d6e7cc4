package redisstore

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/plangate/plangate/store/breaker"
)

// cluster sends each call to the primary that has its slot.
type cluster struct {
	store  *Store
	client *redis.ClusterClient
	// servers has a *server for each primary's *redis.Client.
	servers sync.Map
	// Until the slots are mapped, every call would ask every seed for them.
	mapped atomic.Bool
	seeds  breaker.Breaker
}

// hashTag is the part of a name that picks its slot.
func hashTag(name string) string {
	_, rest, _ := strings.Cut(name, "{")
	if tag, _, closed := strings.Cut(rest, "}"); closed && tag != "" {
		return tag
	}
	return name
}

func (c *call) name() string { return c.txn.Charges[0].Record.Name }

// do runs a call whose records share a hash tag.
func (k *cluster) do(c *call) {
	ctx, cancel := context.WithTimeout(context.Background(), k.store.options.Timeout)
	defer cancel()
	var primary *redis.Client
	if primary, c.err = k.primary(ctx, c.name()); c.err != nil {
		return
	}
	k.server(primary).do(c)
	// A slot on the move turns a script away before it runs, so it can go again.
	// Alone, it waits on no other call's keys, and the client follows it.
	for pause := time.Duration(0); isRedirect(c.err) && ctx.Err() == nil; pause += 5 * time.Millisecond {
		time.Sleep(pause)
		_ = k.store.send([]*call{c}, k.store.exchange) // c keeps the error.
	}
}

func isRedirect(err error) bool {
	return err != nil && (redis.HasErrorPrefix(err, "MOVED ") || redis.HasErrorPrefix(err, "ASK ") || redis.IsTryAgainError(err))
}

func (k *cluster) primary(ctx context.Context, name string) (primary *redis.Client, err error) {
	if k.mapped.Load() {
		if primary, err = k.client.MasterForKey(ctx, name); err != nil {
			k.client.ReloadState(ctx)
		}
		return primary, err
	}
	trial, err := k.seeds.Allow()
	if err != nil {
		return nil, err
	}
	if trial {
		defer k.seeds.EndTrial()
	}
	if primary, err = k.client.MasterForKey(ctx, name); err == nil {
		k.mapped.Store(true)
	} else {
		k.client.ReloadState(ctx)
	}
	k.seeds.Report(err)
	return primary, err
}

func (k *cluster) server(primary *redis.Client) *server {
	v, known := k.servers.Load(primary)
	if !known {
		v, _ = k.servers.LoadOrStore(primary, k.store.newServer(primary.Options().Addr, func(ctx context.Context, batch []*call) error {
			return k.pipeline(ctx, primary, batch)
		}))
	}
	return v.(*server)
}

// part is the calls of a batch that share a hash tag, and so a script.
type part struct {
	calls   []*call
	request *request
	cmd     onceCmd
}

// pipeline runs a batch on one primary, in one trip. It fails if every script does.
func (k *cluster) pipeline(ctx context.Context, primary *redis.Client, batch []*call) (failure error) {
	parts := splitByTag(batch)
	for _, withSource := range []bool{false, true} {
		pipeline := primary.Pipeline()
		for i := range parts {
			p := &parts[i]
			if !withSource {
				p.request = k.store.encode(p.calls)
			} else if !lacksScript(p.cmd.Err()) {
				continue
			}
			// The first script to bring the source loads it for the rest.
			p.cmd = k.store.command(ctx, p.request, withSource && pipeline.Len() == 0)
			_ = pipeline.Process(ctx, p.cmd) // This only queues it.
		}
		_, _ = pipeline.Exec(ctx) // Each command keeps its error.
	}
	answered, troubled := false, false
	for _, p := range parts {
		if lacksScript(p.cmd.Err()) {
			// The one that brought the source was redirected.
			p.cmd = k.store.command(ctx, p.request, true)
			_ = primary.Process(ctx, p.cmd) // cmd keeps the error.
		}
		k.store.decode(p.cmd, p.calls)
		k.store.requests.Put(p.request)
		failure = p.cmd.Err()
		answered, troubled = answered || failure == nil || isRedirect(failure), troubled || failure != nil
	}
	if troubled {
		// A replica may have taken over. This returns at once, and limits its own rate.
		k.client.ReloadState(ctx)
	}
	if answered {
		return nil
	}
	return failure
}

func splitByTag(batch []*call) []part {
	parts, places := make([]part, 0, len(batch)), make(map[string]int, len(batch))
	for i, c := range batch {
		tag := hashTag(c.name())
		if place, known := places[tag]; known {
			parts[place].calls = append(parts[place].calls, c)
		} else {
			places[tag], parts = len(parts), append(parts, part{calls: batch[i : i+1 : i+1]})
		}
	}
	return parts
}
