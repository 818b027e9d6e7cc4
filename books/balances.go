package books

import (
	"context"
	"slices"
	"time"
)

// BalanceID names a balance of credit. Its Meter is a result of Meter.Balance.
type BalanceID struct {
	Account string
	Meter
}

// Balance is what an account has of one kind of credit.
type Balance struct {
	BalanceID
	// Added is the sum of the deposits.
	Added int64
	// Drawn is what requests have taken, and Returned what corrections gave back of that.
	Drawn, Returned int64
	// Lapsed is what expired unused.
	Lapsed int64
	// Lapsing has the parts of what is left that lapse, the soonest first.
	Lapsing []Lapsing
}

// Lapsing is credit that lapses unless it is used.
type Lapsing struct {
	Amount  int64
	Expires time.Time
}

// Used is what requests have cost, after corrections.
func (b *Balance) Used() int64 { return b.Drawn - b.Returned }

// Left is negative where a call or a correction took more than there was.
func (b *Balance) Left() int64 { return b.Added - b.Used() - b.Lapsed }

// lot is a deposit that lapses. It pays for the requests admitted from since until expires.
type lot struct {
	balance                BalanceID
	id                     string
	since, expires, unused int64
	changed                bool
}

// openBalance is a balance with its lots that have something unused, those that lapse first at the front.
type openBalance struct {
	id                     BalanceID
	added, drawn, returned int64
	lots                   []lot
	changed                bool
}

// balances are those of some accounts.
type balances map[BalanceID]*openBalance

func readBalances(s session, accounts []string) (balances, error) {
	rows, err := listAmong(s,
		func(b *openBalance) []any {
			return []any{&b.id.Account, &b.id.Rule, &b.id.Money, &b.added, &b.drawn, &b.returned}
		},
		`SELECT account, rule, money, added, drawn, returned FROM balances WHERE namespace = $1 AND account IN (%s)`, accounts)
	if err != nil {
		return nil, err
	}
	all := balances{}
	for i := range rows {
		all[rows[i].id] = &rows[i]
	}
	lots, err := listAmong(s,
		func(l *lot) []any {
			return []any{&l.balance.Account, &l.balance.Rule, &l.balance.Money, &l.id, &l.since, &l.expires, &l.unused}
		},
		`SELECT account, rule, money, id, time, expires, unused FROM deposits
		WHERE namespace = $1 AND unused > 0 AND account IN (%s) ORDER BY expires, time`, accounts)
	for _, l := range lots {
		b := all.get(l.balance)
		b.lots = append(b.lots, l)
	}
	return all, err
}

// get returns an empty balance if there is none yet.
func (all balances) get(id BalanceID) *openBalance {
	if all[id] == nil {
		all[id] = &openBalance{id: id}
	}
	return all[id]
}

// save writes those that have changed.
func (all balances) save(s session) error {
	var rows [][]any
	for _, b := range all {
		if b.changed {
			rows = append(rows, []any{b.id.Account, b.id.Rule, b.id.Money, b.added, b.drawn, b.returned})
		}
		for _, l := range b.lots {
			if !l.changed {
				continue
			}
			_, err := s.exec(`UPDATE deposits SET unused = $6 WHERE namespace = $1 AND account = $2 AND rule = $3 AND money = $4 AND id = $5`,
				b.id.Account, b.id.Rule, b.id.Money, l.id, l.unused)
			if err != nil {
				return err
			}
		}
	}
	return s.insert(`
		INSERT INTO balances %s
		ON CONFLICT (namespace, account, rule, money) DO UPDATE SET
			added = excluded.added, drawn = excluded.drawn, returned = excluded.returned`, rows)
}

// at is the balance at a time in Unix milliseconds.
func (b *openBalance) at(now int64) Balance {
	balance := Balance{BalanceID: b.id, Added: b.added, Drawn: b.drawn, Returned: b.returned}
	for _, l := range b.lots {
		switch {
		case l.expires <= now:
			balance.Lapsed += l.unused
		case l.unused > 0:
			balance.Lapsing = append(balance.Lapsing, Lapsing{Amount: l.unused, Expires: time.UnixMilli(l.expires).UTC()})
		}
	}
	return balance
}

// draw uses credit for a request that was admitted at some time, or gives it back, as
// lasting credit, if amount is negative. What lapses first is spent first.
func (b *openBalance) draw(amount, at int64) {
	b.changed = true
	if amount < 0 {
		b.returned -= amount
		return
	}
	b.drawn += amount
	b.takeFromLots(amount, at)
	b.payDebt(at)
}

// payDebt lets lots make up for lasting credit that is below 0, if they had not lapsed
// by some time. Otherwise the debt would return when they do.
func (b *openBalance) payDebt(since int64) {
	lasting := b.added - b.drawn + b.returned
	for _, l := range b.lots {
		lasting -= l.unused
	}
	for i := range b.lots {
		if lasting < 0 && b.lots[i].expires > since {
			lasting += b.lots[i].take(-lasting)
		}
	}
}

func (b *openBalance) takeFromLots(amount, at int64) {
	for i := range b.lots {
		l := &b.lots[i]
		if amount > 0 && l.since <= at && at < l.expires {
			amount -= l.take(amount)
		}
	}
}

// take uses up to amount, and returns how much it did.
func (l *lot) take(amount int64) int64 {
	taken := min(amount, l.unused)
	l.unused -= taken
	l.changed = true
	return taken
}

// Balances returns the balances of some accounts as they stand at a time, in no order.
func (b *Books) Balances(ctx context.Context, accounts []string, now time.Time) ([]Balance, error) {
	var open balances
	err := b.snapshot(ctx, func(s session) (err error) {
		open, err = readBalances(s, slices.Compact(slices.Sorted(slices.Values(accounts))))
		return err
	})
	var all []Balance
	for _, balance := range open {
		all = append(all, balance.at(now.UnixMilli()))
	}
	return all, err
}

// FundedAccounts lists up to limit accounts that have a balance, from the first that sorts after after.
func (b *Books) FundedAccounts(ctx context.Context, after string, limit int) ([]string, error) {
	return list(b.session(ctx), func(account *string) []any { return []any{account} },
		`SELECT DISTINCT account FROM balances WHERE namespace = $1 AND account > $2 ORDER BY account LIMIT $3`, after, limit)
}

// LapsedBetween lists the balances of which some credit lapses after from, and no later than to.
func (b *Books) LapsedBetween(ctx context.Context, from, to time.Time) ([]BalanceID, error) {
	return list(b.session(ctx), func(id *BalanceID) []any { return []any{&id.Account, &id.Rule, &id.Money} },
		`SELECT DISTINCT account, rule, money FROM deposits WHERE namespace = $1 AND expires > 0 AND expires > $2 AND expires <= $3`,
		from.UnixMilli(), to.UnixMilli())
}
