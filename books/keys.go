package books

import (
	"context"
	"database/sql"
	"strings"
)

// Key is a row of the table keys. Its times are Unix milliseconds.
type Key struct {
	ID, SHA256, Name, Account               string
	Plan, Limits, Rules, Cap, Allow, Renews string
	Created                                 int64
	Expires, Revoked                        sql.NullInt64
	Successor, Lineage                      string
	// Changed is the number of the row's latest change, or 0 for a key that is not saved yet.
	Changed int64
}

const selectKeys = `SELECT id, sha256, name, account, plan, limits, rules, cap, allow, renews,
	created, expires, revoked, successor, lineage, changed FROM keys`

func keyColumns(k *Key) []any {
	return []any{
		&k.ID, &k.SHA256, &k.Name, &k.Account, &k.Plan, &k.Limits, &k.Rules, &k.Cap, &k.Allow, &k.Renews,
		&k.Created, &k.Expires, &k.Revoked, &k.Successor, &k.Lineage, &k.Changed,
	}
}

// writeKeys adds or replaces keys, and gives each of their accounts a row.
func writeKeys(s session, keys []Key) error {
	number, err := drawChanges(s, len(keys))
	if err != nil {
		return err
	}
	rows := make([][]any, len(keys))
	accounts := make([][]any, len(keys))
	for i, k := range keys {
		changed := number + int64(i)
		rows[i] = []any{
			k.ID, k.SHA256, k.Name, k.Account, k.Plan, k.Limits, k.Rules, k.Cap, k.Allow, k.Renews,
			k.Created, k.Expires, k.Revoked, k.Successor, k.Lineage, changed, changed,
			strings.ToLower(k.Account), strings.ToLower(k.Account + "\n" + k.Name),
		}
		accounts[i] = Account{Name: k.Account}.values()
	}
	err = s.insert(`INSERT INTO accounts %s ON CONFLICT DO NOTHING`, accounts)
	if err != nil {
		return err
	}
	return s.insert(`
		INSERT INTO keys %s ON CONFLICT (namespace, id) DO UPDATE SET
		name = excluded.name, plan = excluded.plan, limits = excluded.limits, rules = excluded.rules,
		cap = excluded.cap, allow = excluded.allow, renews = excluded.renews, expires = excluded.expires,
		revoked = excluded.revoked, successor = excluded.successor, changed = excluded.changed, search = excluded.search`, rows)
}

// Keys returns those of some keys that the books have, in no order.
func (b *Books) Keys(ctx context.Context, ids ...string) ([]Key, error) {
	return listAmong(b.session(ctx), keyColumns, selectKeys+` WHERE namespace = $1 AND id IN (%s)`, ids)
}

// NewestKeys returns up to limit keys of an account, newest first.
func (b *Books) NewestKeys(ctx context.Context, account string, limit int) ([]Key, error) {
	return list(b.session(ctx), keyColumns,
		selectKeys+` WHERE namespace = $1 AND account_lower = $2 AND account = $3 ORDER BY created DESC, added DESC LIMIT $4`,
		strings.ToLower(account), account, limit)
}

// KeyIDs lists up to limit IDs in order, from the first that sorts after after.
func (b *Books) KeyIDs(ctx context.Context, after string, limit int) ([]string, error) {
	return list(b.promptSession(ctx), nameColumn, `SELECT id FROM keys WHERE namespace = $1 AND id > $2 ORDER BY id LIMIT $3`, after, limit)
}

func nameColumn(name *string) []any { return []any{name} }
