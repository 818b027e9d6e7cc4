package redisstore

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/internal/uses"
)

// valuesKey names the sorted set that lists an account's records of the class
// store.ByAccount by their last use. It takes any record of the account.
func valuesKey(record string) string { return uses.AccountOf(record) + valuesSuffix }

// boundValues writes down the latest uses, and drops what any account then has too many of.
func (x *index) boundValues(ctx context.Context) error {
	pipeline := x.store.client.Pipeline()
	counts := map[string]*redis.IntCmd{}
	for account, used := range x.uses.Take() {
		members := make([]redis.Z, 0, len(used))
		for name, at := range used {
			members = append(members, redis.Z{Member: name, Score: float64(at.UnixMilli())})
		}
		list := valuesKey(account)
		pipeline.ZAdd(ctx, list, members...)
		counts[list] = pipeline.ZCard(ctx, list)
	}
	_, err := pipeline.Exec(ctx)
	for list, count := range counts {
		for extra := count.Val() - store.MaxAccountValues; extra > 0 && err == nil; extra -= pageSize {
			err = x.dropOldestValues(ctx, list, min(extra, pageSize))
		}
	}
	return err
}

func (x *index) dropOldestValues(ctx context.Context, list string, count int64) error {
	// Counting from the newest, two replicas that do this at once drop no more than one would.
	const last = -store.MaxAccountValues - 1
	names, err := x.store.client.ZRange(ctx, list, last-count+1, last).Result()
	if err != nil {
		return err
	}
	records, err := x.store.readStrings(ctx, names)
	if err != nil {
		return err
	}
	now := x.store.guessNow()
	pipeline := x.store.client.Pipeline()
	for i, name := range names {
		if !uses.MayDrop(records[i], now) {
			pipeline.ZAdd(ctx, list, redis.Z{Member: name, Score: float64(now.UnixMilli())})
			continue
		}
		pipeline.Eval(ctx, deleteScript, []string{name, setName(name)}, records[i])
		pipeline.ZRem(ctx, list, name)
		// The sweeper takes it off the index.
		due := redis.Z{Member: name, Score: float64(now.Add(-time.Millisecond).UnixMilli())}
		pipeline.ZAdd(ctx, indexKey(store.Namespace(name), indexDue), due)
	}
	_, err = pipeline.Exec(ctx)
	return err
}
