package keys

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/plangate/plangate/plans"
)

const (
	// maxAsking is the most questions in flight to a source.
	maxAsking = 64
	// retryAfter is how long a known key keeps its last answer after a failure,
	// before the source is tried again.
	retryAfter = 10 * time.Second
)

// Source says what a key stands for. It returns nil and no error for a key that
// it does not know. It must heed ctx.
type Source func(ctx context.Context, key string) (*Answer, error)

// openSource is the source that was opened for some settings.
type openSource struct {
	settings plans.LookupSource
	ask      Source
	closer   func() error
}

func (d *Directory) hasSource() bool {
	return d.options.Source != nil || d.policy.Lookup.Source.URL != "" || d.policy.Lookup.Source.DSN != ""
}

// openedSource opens the policy's source on first use, and again when its settings change.
func (d *Directory) openedSource() (Source, error) {
	if d.options.Source != nil {
		return d.options.Source, nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	next := openSource{settings: d.policy.Lookup.Source}
	var err error
	switch {
	case next.settings == d.source.settings:
		return d.source.ask, nil
	case next.settings.URL != "":
		next.ask, next.closer = newHTTPSource(next.settings)
	case d.options.OpenSQL == nil:
		err = errors.New("the policy has an SQL lookup, which needs keys.Options.OpenSQL")
	default:
		next.ask, next.closer, err = d.options.OpenSQL(next.settings.DSN, next.settings.Query)
	}
	if err != nil {
		return nil, err
	}
	if old := d.source.closer; old != nil {
		time.AfterFunc(Timeout, func() { _ = old() }) // Questions in flight end first.
	}
	d.source = next
	return next.ask, nil
}

// isFresh asks sooner about an expired key, as its owner may have paid.
func (d *Directory) isFresh(e *entry) bool {
	age := d.clock().Sub(e.asked)
	grant, err := d.grantOf(e)
	return !e.forgotten && err == nil && age < d.policy.Lookup.Cache && (age < d.policy.Lookup.UnknownCache || !grant.expired())
}

// isUsable reports whether an answer may stand in while the source fails.
func (d *Directory) isUsable(e *entry) bool {
	return !e.forgotten && d.clock().Sub(e.asked) < d.answerLife()
}

// answerLife is the longest that an answer is used, fresh or stale.
func (d *Directory) answerLife() time.Duration { return d.policy.Lookup.Cache + d.policy.Lookup.Stale }

// lookUp tries another replica's answer, then the source, then the last answer.
func (f *fetch) lookUp(ctx context.Context, last *entry, budget Budget) (*entry, error) {
	// A slow vault must leave time for the source.
	early, cancel := context.WithTimeout(ctx, Timeout/3)
	defer cancel()
	if last == nil || !last.forgotten {
		if shared := f.sharedAnswer(early); shared != nil && (last == nil || shared.asked.After(last.asked)) {
			last = shared
		}
	}
	if last != nil && f.isFresh(last) {
		f.remember(last)
		return last, nil
	}
	settle := func(bool) {}
	// A key that was seen before is no guess.
	if last == nil && budget != nil {
		var err error
		if settle, err = budget.Reserve(ctx); err != nil {
			return nil, err
		}
	}
	latest, canShare := f.readLatestStamp(early)
	e, err := f.ask(ctx)
	settle(e == nil && err == nil)
	switch {
	case err == nil && e == nil:
		if f.remember(nil) && last != nil {
			f.unshare(ctx)
		}
		return nil, nil
	case err == nil:
		if f.remember(e) {
			f.noteAccount(ctx, e.account(), e.Answer)
			if canShare {
				f.share(ctx, e, latest)
			}
		}
		return e, nil
	case last != nil && f.isUsable(last):
		kept := *last
		kept.retry = f.clock().Add(retryAfter)
		f.remember(&kept)
		return &kept, nil
	}
	return nil, err
}

// ask returns nil for an unknown key. An answer that the policy cannot read is an error.
func (f *fetch) ask(ctx context.Context) (e *entry, err error) {
	began := time.Now()
	answer, err := f.askSource(ctx)
	if answer != nil && err == nil {
		e = newEntry(f.id, *answer)
		e.asked = f.clock()
		_, err = f.grantOf(e)
	}
	if err != nil {
		// Databases and servers may repeat what they were asked.
		e, answer, err = nil, nil, fmt.Errorf("key lookup: %s", strings.ReplaceAll(err.Error(), f.key, "[key]"))
	}
	if f.options.Observe != nil {
		f.options.Observe(answer, err, time.Since(began))
	}
	return e, err
}

func (f *fetch) askSource(ctx context.Context) (*Answer, error) {
	source, err := f.openedSource()
	if err != nil {
		return nil, err
	}
	select {
	case f.asking <- struct{}{}:
		defer func() { <-f.asking }()
		return source(ctx, f.key)
	case <-ctx.Done():
		return nil, fmt.Errorf("the source is too slow for %d questions at once", maxAsking)
	}
}
