package redisstore

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/plangate/plangate/store/ledger"
)

const (
	// expiryGrid is the step to which the script rounds a record's expiry up.
	expiryGrid = 10 * time.Second
	// sweepEvery is how often a replica looks for records that are due.
	sweepEvery = time.Second
	// sweepAgain is the time between two looks at a record that is in use.
	sweepAgain = 30 * time.Second
	// sweepUnreadable is that time for a record which this version cannot read.
	sweepUnreadable = time.Hour
)

var (
	deleteScript     = readLua("tasks/delete.lua")
	rescheduleScript = readLua("tasks/reschedule.lua")
)

// sweepUntil keeps the indexes up to date until ctx ends. Every replica does.
// Each step is safe to repeat, so they need no lock.
func (x *index) sweepUntil(ctx context.Context) {
	ticker := time.NewTicker(sweepEvery)
	defer ticker.Stop()
	wake := x.wake
	for {
		select {
		case <-ctx.Done():
			return
		case <-wake:
			err := x.flush(ctx)
			if err != nil {
				// The next tick tries again, and reports the failure.
				wake = nil
			}
		case <-ticker.C:
			wake = x.wake
			x.report(ctx, x.boundValues(ctx))
			for _, n := range x.allNamespaces() {
				x.report(ctx, x.sweep(ctx, n.name))
			}
		}
	}
}

// sweep looks at each record of a namespace that is due. It deletes those that
// have ended, moves their events to their queue, and says when each is due again.
func (x *index) sweep(ctx context.Context, namespace string) error {
	for {
		err := x.flush(ctx)
		if err != nil {
			return err
		}
		due, err := x.store.client.ZRangeArgsWithScores(ctx, redis.ZRangeArgs{
			Key: indexKey(namespace, indexDue), ByScore: true, Count: pageSize,
			// What changes after this gets a later due time, by which the change is noticed.
			Start: "-inf", Stop: "(" + strconv.FormatInt(x.store.guessNow().UnixMilli(), 10),
		}).Result()
		if err != nil || len(due) == 0 {
			return err
		}
		err = x.sweepPage(ctx, namespace, due)
		if err != nil {
			return err
		}
		if len(due) < pageSize {
			return nil
		}
	}
}

// inspection is one record under the sweeper's eye.
type inspection struct {
	name   string
	oldDue int64
	data   []byte
	// persistent says that the record has no expiry in Redis.
	persistent bool
	events     []string
	// deleted is the result of deleting the record, if it had ended.
	deleted *redis.Cmd
	// next is the record's new entry. Its due time is 0 if the index is done with it.
	next indexEntry
}

func (x *index) sweepPage(ctx context.Context, namespace string, due []redis.Z) error {
	// A record is deleted only by Redis's own clock, never by a guess of it.
	now, err := x.store.Now(ctx)
	if err != nil {
		return err
	}
	inspections, err := x.inspect(ctx, due)
	if err != nil {
		return err
	}
	var events []string
	for _, in := range inspections {
		events = append(events, in.events...)
	}
	if len(events) > 0 {
		err := x.store.addEvents(ctx, namespace, events)
		if err != nil {
			return err
		}
	}
	pipeline := x.store.client.Pipeline()
	for _, in := range inspections {
		in.act(ctx, pipeline, now)
	}
	_, err = pipeline.Exec(ctx)
	if err != nil {
		return err
	}
	return x.reschedule(ctx, namespace, inspections, now)
}

func (x *index) inspect(ctx context.Context, due []redis.Z) ([]*inspection, error) {
	pipeline := x.store.client.Pipeline()
	data := make([]*redis.StringCmd, len(due))
	ttls := make([]*redis.DurationCmd, len(due))
	events := make([]*redis.StringSliceCmd, len(due))
	for i, entry := range due {
		name := entry.Member.(string)
		data[i] = pipeline.Get(ctx, name)
		ttls[i] = pipeline.PTTL(ctx, name)
		events[i] = pipeline.ZRange(ctx, name+eventsSuffix, 0, -1)
	}
	commands, _ := pipeline.Exec(ctx) // Each command keeps its error.
	for _, command := range commands {
		err := command.Err()
		if err != nil && !errors.Is(err, redis.Nil) {
			return nil, err
		}
	}
	inspections := make([]*inspection, len(due))
	for i, entry := range due {
		inspections[i] = &inspection{
			name: entry.Member.(string), oldDue: int64(entry.Score),
			data: []byte(data[i].Val()), persistent: ttls[i].Val() == -1, events: events[i].Val(),
		}
	}
	return inspections, nil
}

// act queues what is to be done to the record, and works out its next entry.
func (in *inspection) act(ctx context.Context, pipeline redis.Pipeliner, now time.Time) {
	for _, event := range in.events {
		pipeline.ZRem(ctx, in.name+eventsSuffix, event)
	}
	summary, err := ledger.Summarize(in.data, now)
	if err != nil {
		in.next = indexEntry{due: now.Add(sweepUnreadable).UnixMilli(), kept: in.persistent}
		return
	}
	if summary.Expires.IsZero() {
		in.deleted = pipeline.Eval(ctx, deleteScript, []string{in.name, setName(in.name)}, in.data)
		pipeline.ZRem(ctx, valuesKey(in.name), in.name)
		return
	}
	in.next = entryFor(in.name, summary, in.persistent, now)
	if in.next.kept && !in.persistent {
		pipeline.Persist(ctx, in.name)
	}
}

// entryFor says how the index lists a record that has not ended. The due time is 0
// if it need not. persistent says that the record has no expiry in Redis.
func entryFor(name string, summary ledger.Summary, persistent bool, now time.Time) indexEntry {
	entry := indexEntry{name: name, kept: persistent || mustBeKept(name, summary), banned: !summary.BannedUntil.IsZero()}
	if entry.kept {
		entry.due = now.Add(sweepAgain).UnixMilli()
		// Settling a hold can make a record end sooner.
		if !summary.HasHolds {
			entry.due = max(entry.due, summary.Expires.UnixMilli())
		}
	}
	if entry.banned && (!entry.kept || summary.BannedUntil.UnixMilli() < entry.due) {
		entry.due = summary.BannedUntil.UnixMilli()
	}
	return entry
}

func (x *index) reschedule(ctx context.Context, namespace string, inspections []*inspection, now time.Time) error {
	var args []any
	for _, in := range inspections {
		if in.deleted != nil && in.deleted.Val() != int64(1) {
			// A request came just now, and may have changed nothing in the index.
			in.next = indexEntry{due: now.UnixMilli(), kept: in.persistent}
		}
		due := ""
		if in.next.due != 0 {
			due = strconv.FormatInt(in.next.due, 10)
		}
		args = append(args, in.name, in.oldDue, due, in.next.kept, in.next.banned)
	}
	return x.store.client.Eval(ctx, rescheduleScript, x.namespace(namespace).lists[:], args...).Err()
}
