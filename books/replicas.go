package books

import (
	"context"
	"time"
)

// noteBatch notes that a replica lives, and reports whether the books lack its batch.
func noteBatch(s session, batch *Batch) (isNew bool, err error) {
	changed, err := s.exec(`
		INSERT INTO replicas VALUES ($1, $2, $3, $4, $5, $6)
		ON CONFLICT (namespace, name) DO UPDATE SET batch = $3, seen = $4, written_until = $5, lost = $6
		WHERE replicas.batch < $3`,
		batch.Replica, batch.Number, batch.Now.UnixMilli(), batch.Until.UnixMilli(), batch.HasStopped)
	return changed > 0, err
}

// WrittenUntil is the time up to which the books have the usage of all replicas that are not lost.
func (b *Books) WrittenUntil(ctx context.Context) (time.Time, error) {
	until, err := scalar[int64](b.session(ctx), `SELECT COALESCE(MIN(written_until), 0) FROM replicas WHERE namespace = $1 AND NOT lost`)
	return time.UnixMilli(until), err
}

// GiveUpOn marks the replicas as lost that have written nothing since some time, and counts
// them. One that writes again is no longer lost.
func (b *Books) GiveUpOn(ctx context.Context, silentSince time.Time) (int64, error) {
	s := b.session(ctx)
	s.conn = b.database.Batches
	return s.exec(`UPDATE replicas SET lost = TRUE WHERE namespace = $1 AND NOT lost AND seen < $2`, silentSince.UnixMilli())
}

// Leave forgets a replica that has written all that it had, and will write no more.
func (b *Books) Leave(ctx context.Context, replica string) error {
	_, err := b.session(ctx).exec(`DELETE FROM replicas WHERE namespace = $1 AND name = $2`, replica)
	return err
}
