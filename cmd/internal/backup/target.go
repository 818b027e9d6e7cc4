package backup

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/gate/upgrade"
	"github.com/plangate/plangate/internal/invalid"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

// The errors of a Target.
var (
	ErrNotEmpty = errors.New("the server already has keys, accounts, tokens, credit or an account's usage; " +
		"restore into a new store and new books, before their server takes requests")
	ErrNotBegun = errors.New("no restore of this backup has begun on this store")
)

const (
	// markerNote names the store's note about the restore that has begun. It has the backup's
	// ID, and then withCounts if the backup's books have counts.
	markerNote = "restoring"
	withCounts = " with counts"
	// resumeWithin is how long a restore that was cut off can be run again.
	resumeWithin = 24 * time.Hour
)

// Target restores a backup: by Begin, Load with all of its items in order, and End.
// Each is safe to send again, and replicas of one store can share the calls.
//
// If the backup's books have not counted, as none had before version 3, its other items
// are copied into the books too, as the upgrade copies a store.
type Target struct {
	Store Store
	// Namespaces are those that may be restored. The first is that of the books.
	Namespaces []string
	// Books may be nil.
	Books *books.Books
	// Policy returns the one in force, or nil.
	Policy func() *plans.Policy
}

// Begin says why a backup cannot be restored, or else warns of what will be lost. The store
// and the books must be empty, unless a restore of the same backup was cut off.
func (t *Target) Begin(ctx context.Context, contents Contents) (warning string, err error) {
	err = t.checkFits(contents)
	if err != nil {
		return "", err
	}
	_, err = t.checkBegun(ctx, contents.ID)
	if errors.Is(err, ErrNotBegun) {
		err = t.checkEmpty(ctx)
	}
	if err != nil {
		return "", err
	}
	marker := contents.ID
	if slices.Contains(contents.Tables, books.CountsTable) {
		marker += withCounts
	}
	switch {
	case t.Books == nil:
		warning = "this server has no books, so it takes only counters and bans"
	case !t.Books.Lasts():
		warning = "this server's books are in memory, so it forgets all of this on exit"
	}
	return warning, t.Store.SetNote(ctx, t.Namespaces[0], markerNote, marker, resumeWithin)
}

func (t *Target) checkFits(contents Contents) error {
	if contents.ID == "" {
		return invalid.Errorf("the backup has no id")
	}
	for _, namespace := range contents.Namespaces {
		err := t.checkNamespace(namespace)
		if err != nil {
			return err
		}
	}
	if contents.Counts[Entry]+contents.Counts[Deposit] > 0 || slices.ContainsFunc(contents.Tables, books.NeedsLasting) {
		return t.Books.CheckLasting()
	}
	return nil
}

// Load writes some items of the backup with an ID. It returns a warning for each that it cannot read.
func (t *Target) Load(ctx context.Context, id string, items []Item) (warnings []string, err error) {
	hasCounts, err := t.checkBegun(ctx, id)
	if err != nil {
		return nil, err
	}
	var records []store.Record
	var rows []books.Row
	for _, item := range items {
		err = errors.Join(t.checkNamespace(item.Namespace), item.validate())
		switch {
		case err != nil:
			return nil, err
		case item.Kind == Row:
			rows = append(rows, books.Row{Table: item.Name, Data: item.Data})
		case item.Kind == Record && !upgrade.BelongsInBooks(item.Name):
			records = append(records, store.Record{Name: item.Name, Data: item.Data})
		}
	}
	err = t.Store.LoadRecords(ctx, records)
	if err != nil || t.Books == nil {
		return nil, err
	}
	err = t.Books.Load(ctx, rows)
	if err != nil || hasCounts {
		return nil, err
	}
	return t.importItems(ctx, items)
}

func (t *Target) importItems(ctx context.Context, items []Item) (warnings []string, err error) {
	importer, err := t.newImporter(ctx)
	if err != nil {
		return nil, err
	}
	for _, item := range items {
		var damage error
		switch item.Kind {
		case Record:
			damage = importer.AddRecord(store.Record{Name: item.Name, Data: item.Data})
		case Deposit:
			damage = importer.AddDeposit(item.Name, string(item.Data))
		case Entry:
			damage = importer.AddEntry(item.Name, string(item.Data))
		case Line:
			damage = importer.AddAuditLine(string(item.Data))
		}
		if damage != nil {
			warnings = append(warnings, "left out, as it is damaged: "+damage.Error())
		}
	}
	return warnings, importer.Write(ctx)
}

func (t *Target) newImporter(ctx context.Context) (*upgrade.Importer, error) {
	now, err := t.Store.Now(ctx)
	return upgrade.NewImporter(t.Books, t.Policy(), now), err
}

// End has every replica read the restored keys, accounts and tokens.
func (t *Target) End(ctx context.Context, id string) error {
	_, err := t.checkBegun(ctx, id)
	if err == nil && t.Books != nil {
		err = t.finishBooks(ctx)
	}
	if err != nil {
		return err
	}
	return t.Store.SetNote(ctx, t.Namespaces[0], markerNote, "", 0)
}

func (t *Target) finishBooks(ctx context.Context) error {
	importer, err := t.newImporter(ctx)
	if err != nil {
		return err
	}
	return importer.Finish(ctx)
}

func (t *Target) checkNamespace(namespace string) error {
	if slices.Contains(t.Namespaces, namespace) {
		return nil
	}
	return invalid.Errorf("the backup has the namespace %.40q, and this server only %s; give its policy the same namespace",
		namespace, strings.Join(t.Namespaces, " and "))
}

// checkBegun also reports whether the backup's books have counts.
func (t *Target) checkBegun(ctx context.Context, id string) (hasCounts bool, err error) {
	marker, err := t.Store.Note(ctx, t.Namespaces[0], markerNote)
	begun, hasCounts := strings.CutSuffix(marker, withCounts)
	if err == nil && (begun == "" || begun != id) {
		return false, ErrNotBegun
	}
	return hasCounts, err
}

// checkEmpty overlooks the counters of addresses and the audit trail, as a server
// that has just started may have those.
func (t *Target) checkEmpty(ctx context.Context) error {
	now, err := t.Store.Now(ctx)
	if err != nil {
		return err
	}
	accounts := t.Namespaces[0] + ":{" + store.AccountOwner
	for record, err := range store.Records(ctx, t.Store, accounts, func(name string) bool { return !upgrade.BelongsInBooks(name) }) {
		if err != nil {
			return err
		}
		summary, unreadable := ledger.Summarize(record.Data, now)
		if unreadable != nil || !summary.Expires.IsZero() {
			return ErrNotEmpty
		}
	}
	if t.Books == nil {
		return nil
	}
	isEmpty, err := t.Books.IsEmpty(ctx)
	if err == nil && !isEmpty {
		return ErrNotEmpty
	}
	return err
}
