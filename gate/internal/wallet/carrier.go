package wallet

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/plangate/plangate/gate/internal/records"
	"github.com/plangate/plangate/internal/bounded"
	"github.com/plangate/plangate/store"
)

const (
	// lookAgain is how long a change to an earlier balance may take to reach requests.
	lookAgain = time.Minute
	// remembered is the most wallets of which a Carrier knows when it looked.
	remembered = 200_000
)

// Carrier calls Carry before a wallet is used, but not for each use. The zero value is ready.
type Carrier struct {
	setUp  sync.Once
	looked bounded.Cache[string, time.Time]
	// failing says that the last look failed.
	failing atomic.Bool
}

// Prepare makes sure that the wallets which some charges name have been carried.
func (c *Carrier) Prepare(ctx context.Context, counters store.Store, charges []store.Charge) error {
	for i := range charges {
		if !records.IsWallet(charges[i].Credit) {
			continue
		}
		err := c.prepare(ctx, counters, charges[i].Credit)
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Carrier) prepare(ctx context.Context, counters store.Store, wallet store.Key) error {
	c.setUp.Do(func() { c.looked = bounded.NewCache[string, time.Time](remembered) })
	last, wasCarried := c.looked.GetIfPresent(wallet.Name)
	if wasCarried && time.Since(last) < lookAgain {
		return nil
	}
	if wasCarried {
		// Other requests need not wait for this look, and none needs it to succeed.
		c.looked.Set(wallet.Name, time.Now())
		_ = c.look(ctx, counters, wallet)
		return nil
	}
	err := c.look(ctx, counters, wallet)
	if err == nil {
		c.looked.Set(wallet.Name, time.Now())
	}
	return err
}

func (c *Carrier) look(ctx context.Context, counters store.Store, wallet store.Key) error {
	s, hasBalances := store.As[Store](counters)
	if !hasBalances {
		return nil
	}
	if c.failing.Load() {
		// While a store is down a peek fails at once, but a listing waits for its timeout.
		_, err := store.Peek{{Record: wallet, Terms: &store.Terms{}}}.Send(ctx, counters)
		if err != nil {
			return err
		}
	}
	_, err := Carry(ctx, s, wallet)
	c.failing.Store(err != nil)
	return err
}
