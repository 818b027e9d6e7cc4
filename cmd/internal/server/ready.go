package server

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/plangate/plangate/cmd/internal/process"
	"github.com/plangate/plangate/gate/upgrade"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store/redisstore"
)

// The reasons not to be ready. /readyz shows them.
const (
	storeNotReached = "the store has not taken a write yet; the log says why"
	booksNotReached = "the books have not answered yet; the log says why"
	draining        = "draining"
)

// probeEvery is the pause between tries to reach the store at the start.
const probeEvery = 250 * time.Millisecond

// checkStore tries the store once, and sets the readiness. So a replica that could
// only answer 503 does not take over from one that works, as in a rollout with a
// wrong password. It returns an error only for a store on which plangate cannot count.
func (r replica) checkStore(ctx context.Context) (works bool, unsuitable error) {
	err := r.store.Probe(ctx, r.engines.namespace)
	descriptors := r.engines.descriptors
	if err == nil && descriptors != nil && descriptors.Namespace != r.engines.namespace {
		err = r.store.Probe(ctx, descriptors.Namespace)
	}
	if err == nil {
		return r.checkPairing(ctx)
	}
	if errors.Is(err, redisstore.ErrUnsuitable) {
		return false, fmt.Errorf("--store: %w", err)
	}
	if ctx.Err() == nil {
		r.env.Sampled.Error("cannot reach the store; trying again", zap.Error(err))
	}
	// Descriptor files have no on_store_error.
	if r.engines.descriptors != nil || r.engines.policy().OnStoreError == parsed.Deny {
		r.ready.Hold(storeNotReached)
	} else {
		r.ready.Release(storeNotReached)
	}
	return false, nil
}

// checkPairing is the rest of checkStore, for a store that can count.
func (r replica) checkPairing(ctx context.Context) (isDone bool, unsuitable error) {
	err := r.storage.checkStore(ctx)
	if upgrade.IsFinal(err) {
		return false, err
	}
	if err != nil && ctx.Err() == nil {
		r.env.Sampled.Warn("cannot check that the store belongs with the books; trying again", zap.Error(err))
	}
	r.ready.Release(storeNotReached)
	return err == nil, nil
}

// awaitBooks ends the unreadiness of a replica whose books were down at its start. Until they have
// answered once it can check no key, so it must not take over from one that knows its customers.
func (r replica) awaitBooks(ctx context.Context) (final error) {
	err := r.storage.awaitBooks(ctx)
	if err == nil {
		r.ready.Release(booksNotReached)
	}
	return err
}

// awaitStore repeats checkStore until the store works, proves unsuitable, or ctx ends.
func (r replica) awaitStore(ctx context.Context) (unsuitable error) {
	for process.Sleep(ctx, probeEvery) {
		works, err := r.checkStore(ctx)
		if works || err != nil {
			return err
		}
	}
	return nil
}
