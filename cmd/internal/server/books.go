package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/books/connect"
	"github.com/plangate/plangate/cmd/internal/observe"
	"github.com/plangate/plangate/cmd/internal/process"
	"github.com/plangate/plangate/cmd/internal/stores"
	"github.com/plangate/plangate/gate/upgrade"
	"github.com/plangate/plangate/internal/invalid"
	"github.com/plangate/plangate/plans"
)

// storage is a replica's store and books. It sees that the two belong together.
type storage struct {
	// books is nil if there are none.
	books *books.Books
	// release is set if the books were down at the start. Until it is called, each use of them fails.
	release func()
	// isPaired says that the start found the store and the books to belong together.
	isPaired bool
	// storeLost says that the store may no longer know its books.
	storeLost atomic.Bool

	address, namespace string
	policy             *plans.Policy
	store              stores.Stores
	// source is nil where no store needs a check.
	source *upgrade.Source
	env    process.Env
}

// openBooks returns once the replica can serve. Before the first start on some books has ended,
// that takes both them and the store, so it waits for both. After it, either one is enough.
func openBooks(ctx context.Context, config Config, policy *plans.Policy, opened stores.Stores, env process.Env) (s *storage, err error) {
	s = &storage{address: config.booksAddress(policy), namespace: config.namespace(policy), policy: policy, store: opened, env: env}
	if config.usesBooks(policy) {
		s.source, err = opened.Source(s.namespace)
	}
	if err != nil || s.address == "" {
		return s, err
	}
	stopProbes := answerProbes(config, env)
	defer stopProbes()
	for {
		err = s.open(ctx)
		if err == nil {
			return s, nil
		}
		// Envoy can do nothing while its module starts, so that waits for no outage.
		givesUp := config.module != nil && !errors.Is(err, books.ErrCopying) && !errors.Is(err, errEarlierReplicas)
		if upgrade.IsFinal(err) || givesUp {
			return nil, errors.Join(err, s.close())
		}
		if ctx.Err() == nil {
			env.Sampled.Warn("waiting to copy the store into the books, as a first start must", zap.Error(err))
		}
		if !process.Sleep(ctx, probeEvery) {
			return nil, errors.Join(ctx.Err(), s.close())
		}
	}
}

// open tries once.
func (s *storage) open(ctx context.Context) (err error) {
	if s.books == nil {
		s.books, err = connect.Open(ctx, s.address, s.namespace)
	}
	if connect.IsDown(err) {
		return s.holdBooks(ctx, fmt.Errorf("--books: %w", err))
	}
	if err != nil {
		return invalid.Errorf("--books: %w", err)
	}
	origin, err := s.books.Origin(ctx)
	if err != nil {
		return err
	}
	err = s.pair(ctx, s.books)
	s.isPaired = err == nil
	if origin.Copied && !upgrade.IsFinal(err) {
		// If the store is down, checkStore pairs them when it is back.
		return nil
	}
	return err
}

// holdBooks lets the replica serve what it can without the books, if the store has been copied into some.
func (s *storage) holdBooks(ctx context.Context, cause error) error {
	if s.source != nil {
		hasBooks, err := s.source.HasBooks(ctx)
		if err != nil || !hasBooks {
			return errors.Join(cause, err)
		}
	}
	var err error
	s.books, s.release, err = connect.Hold(s.address, s.namespace)
	s.env.Log.Error("cannot reach the books; serving what needs none, and trying again", zap.Error(cause))
	return err
}

// awaitBooks releases books that were down at the start, once they prove to be the store's.
func (s *storage) awaitBooks(ctx context.Context) (final error) {
	for process.Sleep(ctx, probeEvery) {
		reached, err := connect.Open(ctx, s.address, s.namespace)
		if err == nil {
			err = errors.Join(s.pair(ctx, reached), reached.Close())
		}
		switch {
		case err == nil:
			s.release()
			s.env.Log.Info("the books answer")
			return nil
		case upgrade.IsFinal(err):
			return err
		case ctx.Err() == nil:
			s.env.Sampled.Error("cannot reach the books; trying again", zap.Error(err))
		}
	}
	return nil
}

// checkStore pairs a store that answers with the books, unless the start has done so, or awaitBooks will.
func (s *storage) checkStore(ctx context.Context) error {
	if s.source == nil || s.release != nil || s.isPaired {
		return nil
	}
	return s.pair(ctx, s.books)
}

func (s *storage) noteStoreLost() { s.storeLost.Store(true) }

// keepStoreMarked tells a store that has lost its data which books it has, until ctx ends.
func (s *storage) keepStoreMarked(ctx context.Context) {
	for s.source != nil && process.Sleep(ctx, time.Second) {
		if !s.storeLost.Swap(false) {
			continue
		}
		err := s.pair(ctx, s.books)
		if upgrade.IsFinal(err) {
			s.env.Log.Error("the store no longer belongs with the books", zap.Error(err))
		} else if err != nil {
			s.noteStoreLost()
		}
	}
}

// pair copies the store into some books, if that is still to do. They may be nil.
func (s *storage) pair(ctx context.Context, with *books.Books) error {
	began := time.Now()
	items, err := upgrade.Run(ctx, s.source, with, upgrade.Options{
		Policy:     s.policy,
		BeforeCopy: s.checkNoEarlierReplica,
		Damaged: func(err error) {
			s.env.Log.Error("cannot copy an item into the books; it stays in the store", zap.Error(err))
		},
	})
	if err == nil && items > 0 {
		s.env.Log.Info("copied the store into the books", zap.Int("items", items), zap.Duration("took", time.Since(began)))
	}
	return err
}

var errEarlierReplicas = errors.New("a replica of an earlier release still decides on this Redis, and the copy would miss what it does; stop it")

// checkNoEarlierReplica sees those that have just shown their activity. On a store that has keys and no books yet, no other can run.
func (s *storage) checkNoEarlierReplica(ctx context.Context, hasKeys bool) error {
	const lately = 3 * time.Second
	if !hasKeys || s.store.Redis == nil {
		return nil
	}
	// What cannot be read shows no replica.
	others, _ := observe.NewBoard(s.store.Redis.Client()).Others(ctx, s.namespace, time.Now())
	for _, other := range others {
		if time.Since(time.Unix(other.At, 0)) < lately {
			return errEarlierReplicas
		}
	}
	return nil
}

// kind is for the log, which must not have the address.
func (s *storage) kind() string { return cmp.Or(stores.Scheme(s.address), "none") }

func (s *storage) close() (err error) {
	if s.books != nil {
		err = s.books.Close()
	}
	if s.source != nil {
		err = errors.Join(err, s.source.Close())
	}
	return err
}
