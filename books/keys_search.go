package books

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/plangate/plangate/store"
)

// The states of a key.
const (
	KeyActive  = "active"
	KeyExpired = "expired"
	KeyRevoked = "revoked"
)

// KeyQuery picks a page of managed keys. A filter that is empty lets all keys pass.
type KeyQuery struct {
	// Search is part of a key's account or name, or the start of its ID, in any letter case.
	Search string
	// Account is a whole name. Status is KeyActive, KeyExpired or KeyRevoked.
	Account, Plan, Status string
	// NewestFirst replaces the order by account.
	NewestFirst bool
	// After is the ID of the last key on the page before.
	After string
	Limit int
}

// keyFilter is a WHERE clause on keys, and its arguments.
type keyFilter struct {
	where string
	args  []any
}

// argument adds one, and returns its placeholder.
func (f *keyFilter) argument(value any) string {
	f.args = append(f.args, value)
	return fmt.Sprint("$", 1+len(f.args))
}

func (q KeyQuery) filter() *keyFilter {
	f := &keyFilter{where: ` WHERE namespace = $1`}
	if q.Account != "" {
		f.where += ` AND account_lower = ` + f.argument(strings.ToLower(q.Account)) + ` AND account = ` + f.argument(q.Account)
	}
	if q.Plan != "" {
		f.where += ` AND LOWER(plan) = ` + f.argument(strings.ToLower(q.Plan))
	}
	switch q.Status {
	case KeyActive:
		f.where += ` AND revoked IS NULL AND (expires IS NULL OR expires > ` + f.argument(time.Now().UnixMilli()) + `)`
	case KeyExpired:
		f.where += ` AND revoked IS NULL AND expires <= ` + f.argument(time.Now().UnixMilli())
	case KeyRevoked:
		f.where += ` AND revoked IS NOT NULL`
	}
	if q.Search != "" {
		search := strings.ToLower(q.Search)
		// An ID's digits all sort before g.
		f.where += fmt.Sprintf(` AND (search LIKE %s ESCAPE '\' OR id >= %s AND id < %s)`,
			f.argument(containing(search)), f.argument(search), f.argument(search+"g"))
	}
	return f
}

var likeEscapes = strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`)

// containing returns the LIKE pattern of all texts that contain one.
func containing(text string) string { return "%" + likeEscapes.Replace(text) + "%" }

// SearchKeys returns the page of keys that a query picks.
func (b *Books) SearchKeys(ctx context.Context, query KeyQuery) ([]Key, error) {
	columns, order, follows := `account_lower, account, created, added`, `account_lower, account, created, added`, `>`
	if query.NewestFirst {
		columns, order, follows = `created, added`, `created DESC, added DESC`, `<`
	}
	f := query.filter()
	if query.After != "" {
		last, err := b.Keys(ctx, query.After)
		if err != nil {
			return nil, err
		}
		if len(last) == 0 {
			return nil, store.ErrBadCursor
		}
		f.where += fmt.Sprintf(` AND (%s) %s (SELECT %[1]s FROM keys WHERE namespace = $1 AND id = %[3]s)`,
			columns, follows, f.argument(query.After))
	}
	statement := selectKeys + f.where + ` ORDER BY ` + order + ` LIMIT ` + f.argument(query.Limit)
	return list(b.session(ctx), keyColumns, statement, f.args...)
}

// CountKeys counts the keys on all pages of a query, and stops at most.
func (b *Books) CountKeys(ctx context.Context, query KeyQuery, most int) (int, error) {
	f := query.filter()
	statement := `SELECT COUNT(*) FROM (SELECT 1 FROM keys` + f.where + ` LIMIT ` + f.argument(most) + `) AS fitting`
	return scalar[int](b.session(ctx), statement, f.args...)
}
