package books

import (
	"context"
	"time"

	"github.com/plangate/plangate/store"
)

// RecentDays is how many days of usage, today included, accounts are compared by.
const RecentDays = 30

// In these parts of a query, $2 is the first of the recent days, and $3 the time.
const (
	// isOutdated says that the sum in a row of recent_usage has more than the recent days.
	isOutdated = `(r.first_day < $2 OR r.keep_until <= $3)`
	// fromRecentDays has the usage that the row should sum. The "+ 0" keeps the database
	// from using the index of keep_until, which has all accounts.
	fromRecentDays = `FROM usage u WHERE u.namespace = $1 AND u.account = r.account AND u.day >= $2
		AND u.rule = r.rule AND u.money = r.money AND u.keep_until + 0 > $3`
	sumOfRecentDays = `(SELECT CAST(COALESCE(SUM(u.amount), 0) AS BIGINT) ` + fromRecentDays + `)`
	// selectRecent has the usage of the meter $4 and $5. It is exact also before a sweep has renewed the sums.
	selectRecent = `SELECT account, CASE WHEN ` + isOutdated + ` THEN ` + sumOfRecentDays + ` ELSE amount END AS used
		FROM recent_usage r WHERE namespace = $1 AND rule = $4 AND money = $5`
)

func firstRecentDay(now time.Time) string {
	return now.Add(-(RecentDays - 1) * store.Day).UTC().Format(time.DateOnly)
}

// AccountUsage is what an account has used of a meter in the RecentDays.
type AccountUsage struct {
	Account string
	Amount  int64
}

func accountUsageColumns(u *AccountUsage) []any { return []any{&u.Account, &u.Amount} }

// RecentUsage returns what an account has used of a meter in the RecentDays.
func (b *Books) RecentUsage(ctx context.Context, account string, meter Meter, now time.Time) (int64, error) {
	rows, err := list(b.session(ctx), accountUsageColumns, selectRecent+` AND account = $6`,
		firstRecentDay(now), now.UnixMilli(), meter.Rule, meter.Money, account)
	if len(rows) == 0 {
		return 0, err
	}
	return rows[0].Amount, err
}

// TopAccounts lists up to limit accounts that have used most of a meter in the RecentDays,
// the highest first. An account that has used nothing is not among them.
func (b *Books) TopAccounts(ctx context.Context, meter Meter, now time.Time, limit int) (top []AccountUsage, err error) {
	err = b.snapshot(ctx, func(s session) error {
		if s.kind == PostgreSQL {
			// The planner reckons that every sum is outdated, and compiling for that takes far longer than the query.
			_, err := s.conn.ExecContext(ctx, `SET LOCAL jit = off`)
			if err != nil {
				return failure(err)
			}
		}
		top, err = list(s, accountUsageColumns, selectRecent+` ORDER BY used DESC, account LIMIT $6`,
			firstRecentDay(now), now.UnixMilli(), meter.Rule, meter.Money, limit)
		return err
	})
	for len(top) > 0 && top[len(top)-1].Amount <= 0 {
		top = top[:len(top)-1]
	}
	return top, err
}

// recentKey names a row of the table recent_usage.
type recentKey struct {
	meter   Meter
	account string
}

// recentSum is an account's usage of a meter from some day on.
type recentSum struct {
	recentKey
	amount    int64
	firstDay  string
	keepUntil int64
}

// addRecentUsage adds to the sums what has been added to the days.
func addRecentUsage(s session, added []*usageRow) error {
	sums := map[recentKey]recentSum{}
	for _, row := range added {
		key := recentKey{meter: row.meter, account: row.account}
		sum, exists := sums[key]
		if !exists {
			sum = recentSum{firstDay: row.day, keepUntil: row.keepUntil}
		}
		sum.amount += row.amount
		sum.firstDay = min(sum.firstDay, row.day)
		sum.keepUntil = min(sum.keepUntil, row.keepUntil)
		sums[key] = sum
	}
	var rows [][]any
	for key, sum := range sums {
		rows = append(rows, []any{key.meter.Rule, key.meter.Money, key.account, sum.amount, sum.firstDay, sum.keepUntil})
	}
	return s.insert(`
		INSERT INTO recent_usage %s
		ON CONFLICT (namespace, rule, money, account) DO UPDATE SET
			amount = recent_usage.amount + excluded.amount,
			first_day = CASE WHEN excluded.first_day < recent_usage.first_day THEN excluded.first_day ELSE recent_usage.first_day END,
			keep_until = CASE WHEN excluded.keep_until < recent_usage.keep_until THEN excluded.keep_until ELSE recent_usage.keep_until END`, rows)
}

// sumsPerStep is how many sums are renewed while batches wait.
const sumsPerStep = 100

// renewal is an outdated sum, and what it should be. With no recent usage, the new firstDay is "".
type renewal struct{ outdated, renewed recentSum }

func renewalColumns(r *renewal) []any {
	return []any{
		&r.outdated.meter.Rule, &r.outdated.meter.Money, &r.outdated.account, &r.outdated.amount, &r.outdated.firstDay, &r.outdated.keepUntil,
		&r.renewed.amount, &r.renewed.firstDay, &r.renewed.keepUntil,
	}
}

// renewRecentUsage takes from the sums the days that are no longer recent.
func (b *Books) renewRecentUsage(ctx context.Context, now time.Time) error {
	var after recentKey
	return inSteps(ctx, func() (more bool, err error) {
		// Adding up a large account takes a while, so that is done without the lock.
		renewals, err := list(b.session(ctx), renewalColumns, `
			SELECT rule, money, account, amount, first_day, keep_until, `+sumOfRecentDays+`,
				(SELECT COALESCE(MIN(u.day), '') `+fromRecentDays+`), (SELECT COALESCE(MIN(u.keep_until + 0), 0) `+fromRecentDays+`)
			FROM recent_usage r WHERE namespace = $1 AND (rule, money, account) > ($4, $5, $6) AND `+isOutdated+`
			ORDER BY rule, money, account LIMIT $7`,
			firstRecentDay(now), now.UnixMilli(), after.meter.Rule, after.meter.Money, after.account, sumsPerStep)
		if err != nil || len(renewals) == 0 {
			return false, err
		}
		after = renewals[len(renewals)-1].outdated.recentKey
		return len(renewals) == sumsPerStep, b.transact(ctx, usageLock, func(s session) error {
			for _, r := range renewals {
				err := r.apply(s)
				if err != nil {
					return err
				}
			}
			return nil
		})
	})
}

// apply keeps the usage that has been added since the sums were read. It does nothing if another replica was first.
func (r *renewal) apply(s session) error {
	const where = ` WHERE namespace = $1 AND rule = $2 AND money = $3 AND account = $4 AND first_day = $5 AND keep_until = $6`
	old := &r.outdated
	if r.renewed.firstDay == "" {
		_, err := s.exec(`DELETE FROM recent_usage`+where+` AND amount = $7`,
			old.meter.Rule, old.meter.Money, old.account, old.firstDay, old.keepUntil, old.amount)
		return err
	}
	_, err := s.exec(`UPDATE recent_usage SET amount = amount + $7, first_day = $8, keep_until = $9`+where,
		old.meter.Rule, old.meter.Money, old.account, old.firstDay, old.keepUntil, r.renewed.amount-old.amount, r.renewed.firstDay, r.renewed.keepUntil)
	return err
}
