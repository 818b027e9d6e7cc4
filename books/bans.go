package books

import (
	"context"
	"time"
)

// Ban is one that an operator gave. The books keep it, so that it outlasts the store.
type Ban struct {
	// Record names the caller's record in the store.
	Record string
	Until  time.Time
	// Lifted says that the ban has been ended early. An old copy of the store may still have it.
	Lifted bool
}

// AddBan keeps a ban. It never shortens one, unless that was lifted.
func (b *Books) AddBan(ctx context.Context, ban Ban) error {
	_, err := b.session(ctx).exec(`
		INSERT INTO operator_bans VALUES ($1, $2, $3, FALSE)
		ON CONFLICT (namespace, record) DO UPDATE SET ends = $3, lifted = FALSE WHERE operator_bans.lifted OR operator_bans.ends < $3`,
		ban.Record, ban.Until.UnixMilli())
	return err
}

// LiftBan marks the ban of a record as lifted, if there is one.
func (b *Books) LiftBan(ctx context.Context, record string) error {
	_, err := b.session(ctx).exec(`UPDATE operator_bans SET lifted = TRUE WHERE namespace = $1 AND record = $2`, record)
	return err
}

// BansInForce lists up to limit bans, lifted ones too, from the first whose record sorts after after.
// Those that have ended since the latest Sweep are among them, as only the store's clock can tell.
func (b *Books) BansInForce(ctx context.Context, after string, limit int) ([]Ban, error) {
	return list(b.session(ctx), func(ban *Ban) []any { return []any{&ban.Record, timeColumn{&ban.Until}, &ban.Lifted} },
		`SELECT record, ends, lifted FROM operator_bans WHERE namespace = $1 AND record > $2 ORDER BY record LIMIT $3`, after, limit)
}
