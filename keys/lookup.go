package keys

import (
	"context"
	"errors"
	"strings"
	"time"
)

// retryAfter is how long a known key keeps its last answer after a failure,
// before the source is tried again.
const retryAfter = 10 * time.Second

// lookUp tries another replica's answer, then the source, then the last answer.
// It returns nil for an unknown key. last is the key's earlier entry, or nil.
func (d *Directory) lookUp(ctx context.Context, q question, last *entry, budget Budget) (*entry, error) {
	shared := d.sharedAnswer(ctx, q)
	// A key that was known once is no guess.
	isGuess := last == nil && shared == nil
	last = d.newerAnswer(last, shared)
	if last != nil && d.isFresh(last) {
		return last, nil
	}

	settle := func(bool) {}
	if isGuess && budget != nil {
		var err error
		settle, err = budget.Reserve(ctx)
		if err != nil {
			return nil, err
		}
	}
	answer, found, err := d.ask(ctx, q)

	// The request does not wait for these. So with its decision, it takes three round trips to the store.
	writes := &d.cache.writes
	writes.Go(func() { settle(found == nil && err == nil) })
	ctx = context.WithoutCancel(ctx)
	switch {
	case found != nil:
		writes.Go(func() { d.shareAnswer(ctx, q, *answer, found.asked) })
		if !answer.Ended {
			writes.Go(func() {
				d.noteAccount(ctx, found.key.account, accountNote{Answer: *answer, From: fromLookup, ID: q.id})
			})
		}
		return found, nil
	case err == nil:
		if !isGuess {
			writes.Go(func() { d.unshareAnswer(ctx, q) })
		}
		return nil, nil
	case last != nil && d.mayStandIn(last) && !errors.Is(err, errUnclearStatus):
		kept := newEntry(last.key.unpack(), last.epoch)
		kept.source = last.source
		kept.asked = last.asked
		kept.retry = d.clock().Add(retryAfter)
		return kept, nil
	}
	return nil, err
}

// newerAnswer returns the later of two answers of the source, or nil if both are nil or void.
func (d *Directory) newerAnswer(a, b *entry) *entry {
	var newer *entry
	for _, e := range []*entry{a, b} {
		counts := e != nil && e.source != nil && !d.isVoid(e)
		if counts && (newer == nil || e.asked.After(newer.asked)) {
			newer = e
		}
	}
	return newer
}

// ask returns the source's answer and its entry, or neither for an unknown key.
// An answer that the policy cannot read is an error.
func (d *Directory) ask(ctx context.Context, q question) (answer *Answer, found *entry, err error) {
	began := time.Now()
	answer, err = d.source.ask(ctx, q.key)
	unclear := errors.Is(err, errUnclearStatus)
	if answer != nil && err == nil {
		found, err = d.readAnswer(answer, q.id, q.epoch, d.clock())
		// The last answer may lack this cap or allow.
		unclear = answer.Cap+answer.Allow != ""
	}
	if err != nil {
		answer = nil
		err = lookupError{
			text:    "key lookup: " + strings.ReplaceAll(err.Error(), q.key, "[key]"),
			unclear: unclear,
		}
	}
	if d.options.Observe != nil {
		d.options.Observe(answer, err, time.Since(began))
	}
	return answer, found, err
}

// lookupError is a source's failure. Its text has no key, though databases and
// servers may repeat what they were asked. It does not unwrap, for the same reason.
type lookupError struct {
	text string
	// unclear says that the source answered, and may have ended or narrowed the key. Its last
	// answer then cannot stand in.
	unclear bool
}

func (e lookupError) Error() string { return e.text }

func (e lookupError) Is(target error) bool { return e.unclear && target == errUnclearStatus }

// readAnswer makes the entry of an answer that the source gave after some epoch.
func (d *Directory) readAnswer(answer *Answer, id string, epoch uint64, asked time.Time) (*entry, error) {
	key, err := answer.facts(id)
	if err != nil {
		return nil, err
	}
	err = d.checkAgainstPolicy(key)
	if err != nil {
		return nil, err
	}
	e := newEntry(key, epoch)
	e.source = d.source
	e.asked = asked
	return e, nil
}
