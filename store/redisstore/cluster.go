package redisstore

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/plangate/plangate/store"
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
	// addresses has those of the primaries. listing is held while they are listed anew.
	addresses atomic.Pointer[map[string]bool]
	listing   sync.Mutex
}

// doCharges runs a call whose records, and whose queue, may each be in another slot.
func (k *cluster) doCharges(c *call) {
	items := c.items
	c.items = nil
	if spans(c.txn.Charges) {
		k.doSpanning(c)
	} else {
		k.do(c)
	}
	if items != nil && c.err == nil && c.outcome.Verdict == store.Admitted {
		// If the queue's shard is down, the decision stands all the same.
		k.do(&call{operation: opPut, queue: c.queue, items: items})
	}
}

// do runs a call whose keys share a hash tag.
func (k *cluster) do(c *call) {
	deadline := time.Now().Add(k.store.options.Timeout)
	primary, err := k.primary(context.Background(), c.name())
	if err != nil {
		c.err = err
		return
	}
	k.server(primary).do(c)
	if isRedirect(c.err) {
		address, hasMoved := redis.IsMovedError(c.err)
		if hasMoved {
			k.notePrimary(address)
		}
		k.store.sendAlone(c, deadline)
	}
}

func isRedirect(err error) bool {
	if err == nil {
		return false
	}
	return redis.HasErrorPrefix(err, "MOVED ") || redis.HasErrorPrefix(err, "ASK ") || redis.IsTryAgainError(err)
}

// primary returns the server that has a record's slot. Once the slots are mapped, it asks no server.
func (k *cluster) primary(ctx context.Context, name string) (*redis.Client, error) {
	if k.mapped.Load() {
		return k.lookUp(ctx, name)
	}
	trial, err := k.seeds.Allow()
	if err != nil {
		return nil, err
	}
	if trial {
		defer k.seeds.EndTrial()
	}
	ctx, cancel := context.WithTimeout(ctx, k.store.options.Timeout)
	defer cancel()
	primary, err := k.lookUp(ctx, name)
	k.seeds.Report(err)
	if err == nil {
		k.mapped.Store(true)
	}
	return primary, err
}

func (k *cluster) lookUp(ctx context.Context, name string) (*redis.Client, error) {
	primary, err := k.client.MasterForKey(ctx, name)
	if err != nil {
		k.client.ReloadState(ctx)
		return nil, err
	}
	k.notePrimary(primary.Options().Addr)
	return primary, nil
}

func (k *cluster) server(primary *redis.Client) *server {
	found, known := k.servers.Load(primary)
	if !known {
		trip := func(ctx context.Context, batch []*call) error { return k.pipeline(ctx, primary, batch) }
		found, _ = k.servers.LoadOrStore(primary, k.store.newServer(primary.Options().Addr, trip))
	}
	return found.(*server)
}

// part is the calls of a batch that share a hash tag, and so a script.
type part struct {
	calls   []*call
	request *request
	cmd     onceCmd
}

// pipeline runs a batch on one primary, in one trip. It fails if every script does.
func (k *cluster) pipeline(ctx context.Context, primary *redis.Client, batch []*call) error {
	parts := splitByTag(batch)
	pipeline := primary.Pipeline()
	for i := range parts {
		p := &parts[i]
		p.request = k.store.encode(ctx, p.calls)
		p.cmd = k.store.command(ctx, p.request, false)
		_ = pipeline.Process(ctx, p.cmd) // This only queues it.
	}
	_, _ = pipeline.Exec(ctx) // Each command keeps its error.
	k.resendWithSource(ctx, primary, parts)

	var failure error
	answered := false
	for _, p := range parts {
		k.store.decode(p.cmd, p.request, p.calls)
		k.store.requests.Put(p.request)
		err := p.cmd.Err()
		if err != nil {
			failure = err
		}
		if err == nil || isRedirect(err) {
			answered = true
		}
	}
	if failure != nil {
		// A replica may have taken over. This returns at once, and limits its own rate.
		k.client.ReloadState(ctx)
	}
	if answered {
		return nil
	}
	return failure
}

// resendWithSource runs the parts again that found the primary without the script.
func (k *cluster) resendWithSource(ctx context.Context, primary *redis.Client, parts []part) {
	pipeline := primary.Pipeline()
	for i := range parts {
		p := &parts[i]
		if lacksScript(p.cmd.Err()) {
			// The first to bring the source loads it for the rest.
			p.cmd = k.store.command(ctx, p.request, pipeline.Len() == 0)
			_ = pipeline.Process(ctx, p.cmd) // This only queues it.
		}
	}
	_, _ = pipeline.Exec(ctx) // Each command keeps its error.
	for i := range parts {
		p := &parts[i]
		if lacksScript(p.cmd.Err()) {
			// The one that brought the source was redirected.
			p.cmd = k.store.command(ctx, p.request, true)
			_ = primary.Process(ctx, p.cmd) // cmd keeps the error.
		}
	}
}

func splitByTag(batch []*call) []part {
	parts := make([]part, 0, len(batch))
	places := make(map[string]int, len(batch))
	for i, c := range batch {
		tag := store.Owner(c.name())
		if place, known := places[tag]; known {
			parts[place].calls = append(parts[place].calls, c)
			continue
		}
		places[tag] = len(parts)
		parts = append(parts, part{calls: batch[i : i+1 : i+1]})
	}
	return parts
}
