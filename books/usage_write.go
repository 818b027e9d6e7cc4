package books

import "github.com/plangate/plangate/store"

// usageKey names a row of the table usage.
type usageKey struct {
	account, day             string
	meter                    Meter
	model, keyID, user, plan string
}

// usageRow is what was used on a day. The amount includes overage and credit.
type usageRow struct {
	usageKey
	amount, overage, credit int64
	keepUntil               int64
}

// addUsage adds to the daily usage. No two rows have one key. The caller holds usageLock.
func addUsage(s session, added []*usageRow) error {
	err := boundUsage(s, added)
	if err != nil {
		return err
	}
	rows := make([][]any, len(added))
	for i, r := range added {
		// All rows of a day go at one midnight, so no export has a part of a day.
		r.keepUntil -= r.keepUntil % store.Day.Milliseconds()
		rows[i] = []any{r.account, r.day, r.meter.Rule, r.meter.Money, r.model, r.keyID, r.user, r.plan, r.amount, r.overage, r.credit, r.keepUntil}
	}
	err = s.insert(`
		INSERT INTO usage %s
		ON CONFLICT (namespace, account, day, rule, money, model, key_id, end_user, plan) DO UPDATE SET
			amount = usage.amount + excluded.amount,
			overage = usage.overage + excluded.overage,
			credit = usage.credit + excluded.credit,
			keep_until = CASE WHEN excluded.keep_until > usage.keep_until THEN excluded.keep_until ELSE usage.keep_until END`, rows)
	if err != nil {
		return err
	}
	return addRecentUsage(s, added)
}
