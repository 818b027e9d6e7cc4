package backup

import (
	"context"
	"crypto/rand"
	"errors"
	"iter"
	"sync"
	"time"

	"github.com/plangate/plangate/books"
)

// ErrSnapshotLost says that a backup must start again, as its next page would not be of the same moment.
var ErrSnapshotLost = errors.New("this replica does not have the backup's snapshot of the books. " +
	"Run it again: against one replica, one backup at a time, and with less than a minute between pages")

// snapshotIdleTime is how long a snapshot waits for its next page to be asked for.
const snapshotIdleTime = time.Minute

// snapshot is a dump of the books that is read over many calls.
type snapshot struct {
	namespace string
	// cancel ends a read that waits for the books.
	cancel context.CancelFunc

	mu   sync.Mutex
	next func() (books.Row, error, bool)
	stop func()
	idle *time.Timer
	// cursor is that of the next page, and "" before the first.
	cursor string
	ended  bool
}

func newSnapshot(of *books.Books) *snapshot {
	ctx, cancel := context.WithCancel(context.Background())
	s := &snapshot{namespace: of.Namespace(), cancel: cancel}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.next, s.stop = iter.Pull2(of.Dump(ctx))
	s.idle = time.AfterFunc(snapshotIdleTime, s.end)
	return s
}

// page gives each page once.
func (s *snapshot) page(ctx context.Context, cursor string, limit int) (items []Item, next string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended || cursor != s.cursor {
		return nil, "", ErrSnapshotLost
	}
	s.idle.Reset(snapshotIdleTime)
	keepOpen := context.AfterFunc(ctx, s.cancel)
	defer keepOpen()
	for len(items) < limit {
		row, err, more := s.next()
		if err != nil || !more {
			s.endLocked()
			return items, "", err
		}
		items = append(items, Item{Kind: Row, Namespace: s.namespace, Name: row.Table, Data: row.Data})
	}
	s.cursor = rand.Text()
	return items, s.cursor, nil
}

// end does nothing for nil.
func (s *snapshot) end() {
	if s == nil {
		return
	}
	s.cancel()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endLocked()
}

func (s *snapshot) endLocked() {
	s.ended = true
	s.idle.Stop()
	s.stop()
	s.cancel()
}
