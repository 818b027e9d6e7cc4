package backup

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

// ErrStoreChanged says that a backup must start again, as its next page could leave items out.
var ErrStoreChanged = errors.New("the store has restarted, failed over or been resharded since the backup began; run it again")

// depositPage is how many deposits one call to the store lists.
const depositPage = 1000

// Source lists the items of a store.
type Source struct {
	Store      Store
	Namespaces []string
}

// position is where the next page starts.
type position struct {
	Incarnation string `json:"incarnation"`
	// Part numbers the lists: the records, entries and lines of each namespace in turn.
	Part   int    `json:"part"`
	Cursor string `json:"cursor"`
}

// Page returns about limit items from a cursor on, and the next cursor. The first
// cursor is "", and so is the one after the last. A page may be empty.
func (s Source) Page(ctx context.Context, cursor string, limit int) (items []Item, next string, err error) {
	lists := []func(context.Context, string, string, int) ([]Item, string, error){s.records, s.entries, s.lines}
	parts := len(lists) * len(s.Namespaces)
	var at position
	if cursor == "" {
		at.Incarnation = s.Store.Incarnation(ctx)
	} else {
		err = json.Unmarshal([]byte(cursor), &at)
	}
	if err != nil || at.Part < 0 || at.Part >= parts {
		return nil, "", store.ErrBadCursor
	}
	list := lists[at.Part%len(lists)]
	items, at.Cursor, err = list(ctx, s.Namespaces[at.Part/len(lists)], at.Cursor, limit)
	if err != nil {
		return nil, "", err
	}
	if s.Store.Incarnation(ctx) != at.Incarnation {
		return nil, "", ErrStoreChanged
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

func (s Source) records(ctx context.Context, namespace, cursor string, limit int) ([]Item, string, error) {
	now, err := s.Store.Now(ctx)
	if err != nil {
		return nil, "", err
	}
	records, next, err := s.Store.ScanRecords(ctx, namespace, cursor, limit)
	if err != nil {
		return nil, "", err
	}
	var items []Item
	for _, record := range records {
		more, err := s.itemsOf(ctx, record, now)
		if err != nil {
			return nil, "", err
		}
		items = append(items, more...)
	}
	return items, next, nil
}

// itemsOf returns a record and its deposits, or nothing if it has ended.
func (s Source) itemsOf(ctx context.Context, record store.Record, now time.Time) ([]Item, error) {
	item := func(kind Kind, data []byte) Item {
		return Item{Kind: kind, Namespace: store.Namespace(record.Name), Name: record.Name, Data: data}
	}
	summary, err := ledger.Summarize(record.Data, now)
	if errors.Is(err, ledger.ErrUnreadable) {
		return []Item{item(Unreadable, record.Data)}, nil
	}
	var deposits []store.Deposit
	if summary.HasDeposits {
		deposits, err = s.deposits(ctx, record.Name)
	}
	if err != nil {
		return nil, err
	}
	data, err := ledger.Archive(record.Data, deposits, now)
	if data == nil {
		return nil, err
	}
	items := []Item{item(Record, data)}
	for _, deposit := range deposits {
		items = append(items, item(Deposit, ledger.EncodeDeposit(deposit)))
	}
	return items, nil
}

func (s Source) deposits(ctx context.Context, name string) ([]store.Deposit, error) {
	var all []store.Deposit
	after := ""
	for {
		page, err := s.Store.Deposits(ctx, store.KeyOf(name), after, depositPage)
		all = append(all, page...)
		if err != nil || len(page) < depositPage {
			return all, err
		}
		after = page[len(page)-1].ID
	}
}

func (s Source) entries(ctx context.Context, namespace, cursor string, limit int) ([]Item, string, error) {
	vault, isVault := s.Store.(store.Vault)
	if !isVault {
		return nil, "", nil
	}
	entries, next, err := vault.ListEntries(ctx, namespace, cursor, limit)
	var items []Item
	for name, value := range entries {
		items = append(items, Item{Kind: Entry, Namespace: namespace, Name: name, Data: []byte(value)})
	}
	return items, next, err
}

func (s Source) lines(ctx context.Context, namespace, cursor string, limit int) ([]Item, string, error) {
	journal, isJournal := s.Store.(store.Journal)
	if !isJournal {
		return nil, "", nil
	}
	lines, err := journal.Lines(ctx, namespace, "", cursor, limit)
	var items []Item
	for _, line := range lines {
		items = append(items, Item{Kind: Line, Namespace: namespace, Name: line.ID, Subject: line.Subject, Data: []byte(line.Text)})
	}
	if len(lines) < limit {
		return items, "", err
	}
	return items, lines[len(lines)-1].ID, err
}
