package books

import (
	"context"
	"encoding/json"
	"time"
)

// AuditEntry is a row of the audit trail.
type AuditEntry struct {
	// ID sorts entries by their time.
	ID                                         string
	At                                         time.Time
	Who, From, Action, Account, Address, KeyID string
	Old, New                                   json.RawMessage
}

// AddAudit adds those of some entries that the books do not have yet.
func (b *Books) AddAudit(ctx context.Context, entries []AuditEntry) error {
	rows := make([][]any, len(entries))
	for i, e := range entries {
		rows[i] = []any{e.ID, e.At.UnixMilli(), e.Who, e.From, e.Action, e.Account, e.Address, e.KeyID, string(e.Old), string(e.New)}
	}
	return b.session(ctx).insert(`INSERT INTO audit %s ON CONFLICT DO NOTHING`, rows)
}

// AuditQuery picks entries of the audit trail.
type AuditQuery struct {
	// Account is "" for all entries.
	Account string
	// The IDs picked are at least From, and below Before.
	From, Before string
	Limit        int
}

// Audit lists entries, newest first.
func (b *Books) Audit(ctx context.Context, query AuditQuery) ([]AuditEntry, error) {
	condition := `id >= $2 AND id < $3`
	args := []any{query.From, query.Before, query.Limit}
	if query.Account != "" {
		condition += ` AND account = $5`
		args = append(args, query.Account)
	}
	return list(b.session(ctx),
		func(e *AuditEntry) []any {
			return []any{
				&e.ID, timeColumn{&e.At}, &e.Who, &e.From, &e.Action, &e.Account, &e.Address, &e.KeyID,
				(*[]byte)(&e.Old), (*[]byte)(&e.New),
			}
		},
		`SELECT id, time, who, from_address, action, account, address, key_id, old_value, new_value FROM audit
		WHERE namespace = $1 AND `+condition+` ORDER BY id DESC LIMIT $4`, args...)
}

// DropAudit deletes the entries whose IDs sort before one.
func (b *Books) DropAudit(ctx context.Context, before string) error {
	_, err := b.session(ctx).exec(`DELETE FROM audit WHERE namespace = $1 AND id < $2`, before)
	return err
}
