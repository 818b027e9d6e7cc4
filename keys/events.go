package keys

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/plangate/plangate/store"
)

// The events of the vault's log. Some have an ID or an account after the space.
const (
	eventKey     = "key "
	eventAccount = "account "
	eventAll     = "all"
	eventAdded   = "added"
)

// pollEvery lets a change reach every replica within a second. Polling a log,
// unlike a subscription, misses nothing while a connection is down.
const pollEvery = 250 * time.Millisecond

// Watch applies other replicas' changes to the caches, until ctx ends.
func Watch(ctx context.Context, current func() *Directory, failed func(error)) {
	for ctx.Err() == nil && current().options.Vault != nil {
		if err := current().sync(ctx); err != nil && ctx.Err() == nil {
			failed(err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(pollEvery):
		}
	}
}

func (d *Directory) sync(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*pollEvery)
	defer cancel()
	d.syncing.Lock()
	defer d.syncing.Unlock()
	events, err := d.options.Vault.Events(ctx, d.policy.Namespace, d.position)
	if err != nil {
		return err
	}
	if events.Gap || len(events.List) > 0 {
		d.apply(events)
	}
	d.position = events.Position
	d.vaultUnused.Store(events.Position == "")
	return nil
}

func (r *Resolver) apply(events store.Events) {
	happened := map[string]bool{}
	for _, event := range events.List {
		happened[event] = true
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.generation++
	r.unknown.InvalidateAll()
	if !events.Gap && len(happened) == 1 && happened[eventAdded] {
		return
	}
	for digest, e := range r.known.All() {
		switch {
		case events.Gap && e.managed, happened[eventKey+e.id] && e.managed:
			r.known.Invalidate(digest)
		case e.managed:
		case events.Gap, happened[eventAll], happened[eventKey+e.id], happened[eventAccount+e.account()]:
			forgotten := *e
			forgotten.forgotten = true
			r.known.Set(digest, &forgotten)
		}
	}
}

// announce writes entries with an event, which this replica applies at once.
func (d *Directory) announce(ctx context.Context, event string, writes ...store.Write) error {
	if d.options.Vault != nil {
		if err := d.options.Vault.WriteEntries(ctx, d.policy.Namespace, event, writes...); err != nil {
			return err
		}
		d.vaultUnused.Store(false)
	}
	d.apply(store.Events{List: []string{event}})
	return nil
}

// Forgetting picks the lookup answers to forget. Exactly one field is set.
type Forgetting struct {
	ID      string `json:"id,omitempty"`
	Account string `json:"account,omitempty"`
	All     bool   `json:"all,omitempty"`
}

// Forget makes every replica ask the source again, and forget which keys were unknown.
func (d *Directory) Forget(ctx context.Context, what Forgetting) error {
	stamp, event := globalStamp, eventAll
	switch {
	case what.All && what.ID+what.Account == "":
	case !what.All && what.ID == "" && what.Account != "":
		stamp, event = stampOf(accountNote(what.Account)), eventAccount+what.Account
	case !what.All && what.Account == "" && IsID(what.ID):
		stamp, event = stampOf(keyNote(what.ID)), eventKey+what.ID
	default:
		return InvalidError{errors.New("name exactly one of: a key's id (16 hexadecimal digits), an account, or all")}
	}
	if d.options.Vault != nil {
		if err := d.restamp(ctx, stamp); err != nil {
			return err
		}
	}
	return d.announce(ctx, event)
}

// IsID reports whether some text has the form of an ID.
func IsID(text string) bool { return len(text) == 16 && strings.Trim(text, "0123456789abcdef") == "" }
