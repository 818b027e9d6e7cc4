package redisstore

import (
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestALoneCallGoesAtOnceAndABurstBehindItInHalves(t *testing.T) {
	for behind, want := range map[int][]int{0: {1}, minSplit: {1, minSplit}, 99: {1, 50, 49}} {
		synctest.Test(t, func(t *testing.T) {
			var sizes []int
			answer := make(chan struct{})
			b := batcher{timeout: time.Second, send: func(batch []*call) {
				sizes = append(sizes, len(batch))
				<-answer
			}}
			var calls sync.WaitGroup
			for range 1 + behind {
				calls.Go(func() { b.do(new(call)) })
				synctest.Wait()
			}
			close(answer)
			calls.Wait()
			if !slices.Equal(sizes, want) {
				t.Errorf("batches of %v, want %v", sizes, want)
			}
		})
	}
}
