package backup

import (
	"context"
	"encoding/json"
	"errors"
	"sync"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/gate/upgrade"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

// Source lists the records of a store, and then the rows of its books. In that order
// the books have all that the records count. It is safe for concurrent use.
type Source struct {
	Store      Store
	Namespaces []string
	// Books may be nil. If not, CatchUp waits until they have what the replicas have served.
	Books   *books.Books
	CatchUp func(context.Context)

	mu sync.Mutex
	// reading is the snapshot of the latest backup that has come to the books, or nil.
	reading *snapshot
}

// position is where the next page starts.
type position struct {
	// Part numbers the lists: the records of each namespace, and then the books.
	Part   int    `json:"part"`
	Cursor string `json:"cursor"`
}

// Page returns about limit items from a cursor on, and the next cursor. The first
// cursor is "", and so is the one after the last. A page may be empty.
func (s *Source) Page(ctx context.Context, cursor string, limit int) (items []Item, next string, err error) {
	parts := len(s.Namespaces)
	if s.Books != nil {
		parts++
	}
	var at position
	if cursor != "" {
		err = json.Unmarshal([]byte(cursor), &at)
	}
	if err != nil || at.Part < 0 || at.Part >= parts {
		return nil, "", store.ErrBadCursor
	}
	if at.Part < len(s.Namespaces) {
		items, at.Cursor, err = s.records(ctx, s.Namespaces[at.Part], at.Cursor, limit)
	} else {
		items, at.Cursor, err = s.rows(ctx, at.Cursor, limit)
	}
	if err != nil {
		return nil, "", err
	}
	if at.Cursor == "" {
		at.Part++
	}
	if at.Part == parts {
		return items, "", nil
	}
	encoded, _ := json.Marshal(at) // Strings and numbers always marshal.
	return items, string(encoded), nil
}

func (s *Source) records(ctx context.Context, namespace, cursor string, limit int) ([]Item, string, error) {
	now, err := s.Store.Now(ctx)
	if err != nil {
		return nil, "", err
	}
	records, next, err := s.Store.ScanRecords(ctx, namespace+":{", cursor, limit)
	if err != nil {
		return nil, "", err
	}
	var items []Item
	for _, record := range records {
		if s.Books != nil && upgrade.BelongsInBooks(record.Name) {
			continue
		}
		item := Item{Kind: Record, Namespace: namespace, Name: record.Name}
		item.Data, err = ledger.Archive(record.Data, now)
		if errors.Is(err, ledger.ErrUnreadable) {
			item.Kind = Unreadable
			item.Data = record.Data
		}
		if item.Data != nil {
			items = append(items, item)
		}
	}
	return items, next, nil
}

func (s *Source) rows(ctx context.Context, cursor string, limit int) ([]Item, string, error) {
	if cursor == "" {
		s.CatchUp(ctx)
	}
	s.mu.Lock()
	if cursor == "" {
		// One is enough to hold a connection of the books.
		s.reading.end()
		s.reading = newSnapshot(s.Books)
	}
	reading := s.reading
	s.mu.Unlock()
	if reading == nil {
		return nil, "", ErrSnapshotLost
	}
	return reading.page(ctx, cursor, limit)
}
