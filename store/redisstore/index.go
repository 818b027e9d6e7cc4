package redisstore

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/internal/uses"
)

// The keys beside a record have its name and one of these suffixes.
const (
	setSuffix    = ":@set"
	eventsSuffix = ":@events"
	// valuesSuffix follows only the name of an account's own record.
	valuesSuffix = ":@values"
)

// The keys of a namespace's index have its name, indexTag, and one of the parts.
const (
	indexTag = ":{@index}:"
	// indexDue has the records for the sweeper to look at, by when.
	indexDue = "due"
	// indexNames has the kept records: those with no expiry in Redis.
	indexNames = "names"
	// indexBans has the records with a ban in force.
	indexBans = "bans"
	// indexScans has when the last scan ended, and when the next may start.
	indexScans = "scans"
)

func indexKey(namespace, part string) string { return namespace + indexTag + part }

// maxQueued bounds the entries that wait while a cluster's index is out of reach.
// A scan finds the records of those that are dropped.
const maxQueued = 100_000

// indexEntry lists a record in the index.
type indexEntry struct {
	name string
	// due is in Unix milliseconds.
	due          int64
	kept, banned bool
}

// index keeps the lists through which records are found without a scan, and
// deleted without an expiry.
//
// On one server the script adds to the lists itself. In a cluster they are in a
// slot of their own, so the script names the entries in its reply, and they are
// added from here a moment later. No decision waits for that.
type index struct {
	store *Store
	// namespaces has a *namespace for each that the store has been asked about.
	namespaces sync.Map
	latest     atomic.Pointer[namespace]

	mu     sync.Mutex
	queued []indexEntry
	// flushing makes a listing wait for the entries that are on their way.
	flushing sync.Mutex
	wake     chan struct{}
	// scanWanted says that entries may have been lost.
	scanWanted atomic.Bool

	uses uses.Log
}

// namespace is what a store knows of one index.
type namespace struct {
	name string
	// lists has the keys of indexDue, indexNames and indexBans.
	lists [3]string
	// scanned says that a scan has listed the records of format 1, which had no index.
	scanned atomic.Bool
	// Only scanUntil uses these.
	nextScan  time.Time
	scanPause time.Duration
}

func newIndex(s *Store) *index { return &index{store: s, wake: make(chan struct{}, 1)} }

// namespace returns the one with a name, and from then on has it swept and marked.
func (x *index) namespace(name string) *namespace {
	found, known := x.namespaces.Load(name)
	if !known {
		name = strings.Clone(name)
		lists := [3]string{indexKey(name, indexDue), indexKey(name, indexNames), indexKey(name, indexBans)}
		found, _ = x.namespaces.LoadOrStore(name, &namespace{name: name, lists: lists})
		x.store.generation.markSoon()
	}
	return found.(*namespace)
}

// namespaceOf is called for each call, so the usual case takes no lookup.
func (x *index) namespaceOf(record string) *namespace {
	name := store.Namespace(record)
	latest := x.latest.Load()
	if latest == nil || latest.name != name {
		latest = x.namespace(name)
		x.latest.Store(latest)
	}
	return latest
}

func (x *index) allNamespaces() []*namespace {
	var all []*namespace
	for _, found := range x.namespaces.Range {
		all = append(all, found.(*namespace))
	}
	return all
}

func (x *index) scanSoon() { x.scanWanted.Store(true) }

// queue takes entries that flush is to add.
func (x *index) queue(entries []indexEntry) {
	if len(entries) == 0 {
		return
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if len(x.queued) >= maxQueued {
		x.scanSoon()
		return
	}
	x.queued = append(x.queued, entries...)
	select {
	case x.wake <- struct{}{}:
	default:
	}
}

// flush adds the queued entries. After a failure they stay queued.
func (x *index) flush(ctx context.Context) error {
	x.flushing.Lock()
	defer x.flushing.Unlock()
	x.mu.Lock()
	entries := x.queued
	x.mu.Unlock()
	for page := range slices.Chunk(entries, pageSize) {
		err := x.add(ctx, page)
		if err != nil {
			return err
		}
		x.mu.Lock()
		x.queued = x.queued[len(page):]
		x.mu.Unlock()
	}
	return nil
}

func (x *index) flushBeforeClosing() {
	ctx, cancel := context.WithTimeout(context.Background(), x.store.options.Timeout)
	defer cancel()
	_ = x.flush(ctx) // A later scan finds what is lost here.
}

var indexScript = readLua("tasks/index.lua")

func (x *index) add(ctx context.Context, entries []indexEntry) error {
	arguments := map[*namespace][]any{}
	for _, entry := range entries {
		n := x.namespaceOf(entry.name)
		arguments[n] = append(arguments[n], entry.name, entry.due, entry.kept, entry.banned)
	}
	for n, args := range arguments {
		err := x.store.client.Eval(ctx, indexScript, n.lists[:], args...).Err()
		if err != nil {
			return err
		}
	}
	return nil
}

// report tells of a failure in the background, unless the store is closing.
func (x *index) report(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil && x.store.options.OnSweepFailure != nil {
		x.store.options.OnSweepFailure(err)
	}
}
