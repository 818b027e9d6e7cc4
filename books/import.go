package books

import (
	"context"
	"time"
)

// Import is a part of what a store held before it had books. The parts go into books that
// have no customers yet, in any order but for the Last. Each is safe to send again.
type Import struct {
	// Origin is the ID that BeginCopy gave, or "" for the restore of a backup.
	Origin string
	// Now is the store's clock.
	Now time.Time

	Rows
	// KeyOrders has the IDs of some accounts' keys, newest first. Keys only have the second in which they were made.
	KeyOrders [][]string
	Tokens    []Token
	Audit     []AuditEntry
	Balances  []ImportedBalance
	Deposits  []ImportedDeposit
	Days      []ImportedDay
	Counts    []ImportedCount
	Bans      []Ban

	// Last ends the import. Only then do balances in money, which come by rule, add up to wallets.
	Last bool
	// Refunds are taken off the balances and the days. Only the Last part of a copy has any.
	Refunds []ImportedRefund
}

// ImportedBalance is the sums of a balance.
type ImportedBalance struct {
	BalanceID
	Added, Drawn int64
}

// ImportedDeposit is one to an ImportedBalance.
type ImportedDeposit struct {
	To BalanceID
	Deposit
}

// ImportedDay is what an account used of a meter and a model on a day in UTC.
type ImportedDay struct {
	Account string
	Meter
	Day, Model string
	// Amount includes Overage and Credit.
	Amount, Overage, Credit int64
	KeepUntil               time.Time
}

// ImportedCount is what was used of a limit in one period or slot.
type ImportedCount struct {
	Record string
	// LimitID is the counter's in the store. If the Counter's limit has another, that only stands
	// in: the row counts from the account's next request on, which brings the true limit.
	LimitID uint32
	Counter
	// At is when the usage began, in Unix milliseconds.
	At int64
	// Used includes Credit and Overage.
	Used, Credit, Overage int64
}

// ImportedRefund is a reserve that the store would have given back.
type ImportedRefund struct {
	// From is the balance that paid the Day's Credit.
	From BalanceID
	// Day has the amounts. Its Account is "" if the reserve is in no day's usage.
	Day ImportedDay
}

// Import writes a part. It fails with ErrCopying if another replica has taken over.
func (b *Books) Import(ctx context.Context, part *Import) error {
	steps := []func(session, *Import) error{keepTurn, importKeys, importCredit, importDays, importCounts, importBans}
	if part.Last {
		steps = append(steps, takeOffRefunds, makeWallets, sumImportedDays, orderKeys, announceKeys)
	}
	// Nothing changes a line of the audit trail, so it does not matter whose turn it is.
	err := b.AddAudit(ctx, part.Audit)
	if err != nil {
		return err
	}
	return b.transact(ctx, usageLock, func(s session) error {
		for _, step := range steps {
			err := step(s, part)
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// insertNew adds the rows that a table lacks.
func insertNew[Value any](s session, table string, values []Value, row func(Value) []any) error {
	rows := make([][]any, len(values))
	for i, value := range values {
		rows[i] = row(value)
	}
	return s.insert(`INSERT INTO `+table+` %s ON CONFLICT DO NOTHING`, rows)
}

func importKeys(s session, part *Import) error {
	_, err := s.advance(changesLock, 0)
	if err != nil {
		return err
	}
	missing, err := part.current(s)
	if err != nil {
		return err
	}
	err = missing.write(s)
	if err != nil {
		return err
	}
	var places [][]any
	for _, ids := range part.KeyOrders {
		for place, id := range ids {
			places = append(places, []any{id, place})
		}
	}
	err = s.insert(`INSERT INTO imported_key_places %s ON CONFLICT DO NOTHING`, places)
	if err != nil {
		return err
	}
	return writeTokens(s, part.Tokens)
}

// orderKeys puts the keys that an account got within one second in their order, as the newest gives
// the account its plan. Those that have a place get numbers above all that have none.
func orderKeys(s session, _ *Import) error {
	places, err := scalar[int](s, `SELECT COALESCE(MAX(place) + 1, 0) FROM imported_key_places WHERE namespace = $1`)
	if err != nil || places == 0 {
		return err
	}
	first, err := drawChanges(s, places)
	if err != nil {
		return err
	}
	_, err = s.exec(`
		UPDATE keys SET added = $2 - p.place FROM imported_key_places p
		WHERE keys.namespace = $1 AND p.namespace = $1 AND p.id = keys.id AND EXISTS (
			SELECT 1 FROM keys other
			WHERE other.namespace = $1 AND other.account_lower = keys.account_lower AND other.account = keys.account
				AND other.created = keys.created AND other.id <> keys.id)`, first+int64(places)-1)
	if err != nil {
		return err
	}
	_, err = s.exec(`DELETE FROM imported_key_places WHERE namespace = $1`)
	return err
}

// announceKeys has the replicas read the keys and accounts that came by Load, with the numbers that they had.
func announceKeys(s session, _ *Import) error {
	for _, table := range []string{"keys", "accounts"} {
		latest := `(SELECT MAX(changed) FROM ` + table + ` WHERE namespace = $1)`
		_, err := s.exec(`UPDATE locks SET number = `+latest+` WHERE namespace = $1 AND name = $2 AND number < `+latest, changesLock)
		if err != nil {
			return err
		}
	}
	return nil
}

func importCredit(s session, part *Import) error {
	err := insertNew(s, "balances", part.Balances, func(b ImportedBalance) []any {
		return []any{b.Account, b.Rule, b.Money, b.Added, b.Drawn, 0}
	})
	if err != nil {
		return err
	}
	return insertNew(s, "deposits", part.Deposits, func(d ImportedDeposit) []any {
		return []any{d.To.Account, d.To.Rule, d.To.Money, d.ID, d.Amount, d.At.UnixMilli(), 0, 0}
	})
}

func importDays(s session, part *Import) error {
	return insertNew(s, "usage", part.Days, func(d ImportedDay) []any {
		return []any{d.Account, d.Day, d.Rule, d.Money, d.Model, "", "", "", d.Amount, d.Overage, d.Credit, d.KeepUntil.UnixMilli()}
	})
}

func importCounts(s session, part *Import) error {
	return insertNew(s, "counts", part.Counts, func(c ImportedCount) []any {
		// With 0 for changed, any later use replaces the terms.
		return []any{c.Record, int64(c.LimitID), c.Ends, jsonText(&c.Limit), c.began(c.At), 0, c.keepUntil(), c.Used, c.Credit, c.Overage}
	})
}

func importBans(s session, part *Import) error {
	return insertNew(s, "operator_bans", part.Bans, func(b Ban) []any { return []any{b.Record, b.Until.UnixMilli(), b.Lifted} })
}

func takeOffRefunds(s session, part *Import) error {
	for _, refund := range part.Refunds {
		from, day := refund.From, refund.Day
		_, err := s.exec(`UPDATE balances SET drawn = drawn - $5 WHERE namespace = $1 AND account = $2 AND rule = $3 AND money = $4`,
			from.Account, from.Rule, from.Money, day.Credit)
		if err != nil {
			return err
		}
		_, err = s.exec(`
			UPDATE usage SET amount = amount - $7, overage = overage - $8, credit = credit - $9
			WHERE namespace = $1 AND account = $2 AND day = $3 AND rule = $4 AND money = $5 AND model = $6 AND amount >= $7`,
			day.Account, day.Day, day.Rule, day.Money, day.Model, day.Amount, day.Overage, day.Credit)
		if err != nil {
			return err
		}
	}
	return nil
}

// makeWallets adds up each account's balances in money. Where several had a deposit with one ID,
// the first keeps it. The others get a tab and their rule after it, and Books.Deposit knows them by that.
func makeWallets(s session, _ *Import) error {
	const ofRules = ` WHERE namespace = $1 AND money AND rule <> '' `
	for _, statement := range []string{
		`INSERT INTO deposits
		SELECT namespace, account, '', money,
			CASE WHEN rule = MIN(rule) OVER (PARTITION BY account, id) THEN id ELSE id || '` + "\t" + `' || rule END,
			amount, time, 0, 0
		FROM deposits` + ofRules + `ON CONFLICT DO NOTHING`,
		`DELETE FROM deposits` + ofRules,
		`INSERT INTO balances
		SELECT namespace, account, '', money, SUM(added), SUM(drawn), 0 FROM balances` + ofRules + `GROUP BY namespace, account, money
		ON CONFLICT (namespace, account, rule, money) DO UPDATE SET added = excluded.added, drawn = excluded.drawn`,
		`DELETE FROM balances` + ofRules,
	} {
		_, err := s.exec(statement)
		if err != nil {
			return err
		}
	}
	return nil
}

func sumImportedDays(s session, part *Import) error {
	_, err := s.exec(`
		INSERT INTO recent_usage
		SELECT namespace, rule, money, account, SUM(amount), MIN(day), MIN(keep_until) FROM usage
		WHERE namespace = $1 AND day >= $2 GROUP BY namespace, rule, money, account
		ON CONFLICT (namespace, rule, money, account) DO UPDATE SET
			amount = excluded.amount, first_day = excluded.first_day, keep_until = excluded.keep_until`, firstRecentDay(part.Now))
	return err
}
