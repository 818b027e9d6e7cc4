package breaker

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plangate/plangate/store"
)

// slowStore answers one decision for each value sent on answer.
type slowStore struct {
	store.Store
	answer chan struct{}
}

func (s slowStore) Decide(context.Context, store.Txn) (store.Outcome, error) {
	<-s.answer
	return store.Outcome{}, nil
}

func TestAFullQueueIsAnOverloadUnlessTheStoreIsSilent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inner := slowStore{answer: make(chan struct{})}
		defer close(inner.answer)
		queue := NewQueue(inner, 2)
		enqueue := func() {
			go func() { _, _ = queue.Decide(t.Context(), store.Txn{}) }()
			synctest.Wait()
		}
		expect := func(want error) {
			t.Helper()
			_, err := queue.Decide(t.Context(), store.Txn{})
			if !errors.Is(err, want) {
				t.Errorf("error %v, want %v", err, want)
			}
		}

		time.Sleep(time.Hour)
		enqueue()
		enqueue()
		expect(ErrOverloaded)

		time.Sleep(silentAfter)
		expect(errSilent)

		inner.answer <- struct{}{}
		synctest.Wait()
		enqueue()
		expect(ErrOverloaded)
	})
}
