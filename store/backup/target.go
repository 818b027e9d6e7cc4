package backup

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/plangate/plangate/internal/invalid"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

// The errors of a Target.
var (
	ErrNotEmpty = errors.New("the store already has keys, accounts, tokens or an account's usage; " +
		"restore into a new store, before its server takes requests")
	ErrNotBegun = errors.New("no restore of this backup has begun on this store")
)

const (
	// markerNote names the vault's note with the ID of the backup that is being restored.
	markerNote = "restoring"
	// resumeWithin is how long a restore that was cut off can be run again.
	resumeWithin = 24 * time.Hour

	// Replicas ignore eventRestoring. On eventRestored they read the whole vault again.
	eventRestoring = "restoring"
	eventRestored  = "added"
)

// Target restores a backup: by Begin, Load with all of its items in order, and End.
// Each is safe to send again, and replicas of one store can share the calls.
type Target struct {
	Store Store
	// Namespaces are those that may be restored. The first is the vault's.
	Namespaces []string
	// AssumeDurable vouches for a store that cannot show that it keeps its data.
	AssumeDurable bool

	// marker stands in for markerNote, if the store is no vault.
	marker atomic.Pointer[string]
}

// Begin says why a backup cannot be restored. The store must be empty, unless a
// restore of the same backup was cut off.
func (t *Target) Begin(ctx context.Context, contents Contents) error {
	if contents.ID == "" {
		return invalid.Errorf("the backup has no id")
	}
	for _, namespace := range contents.Namespaces {
		err := t.checkNamespace(namespace)
		if err != nil {
			return err
		}
	}
	if contents.Counts[Entry]+contents.Counts[Deposit] > 0 {
		err := store.RequireDurable(ctx, t.vault(), t.AssumeDurable)
		if err != nil {
			return err
		}
	}
	err := t.checkBegun(ctx, contents.ID)
	if errors.Is(err, ErrNotBegun) {
		err = t.checkEmpty(ctx)
	}
	if err != nil {
		return err
	}
	return t.setMarker(ctx, contents.ID)
}

// Load writes some items of the backup with an ID. A store that is no store.Journal
// leaves out the lines.
func (t *Target) Load(ctx context.Context, id string, items []Item) error {
	err := t.checkBegun(ctx, id)
	if err != nil {
		return err
	}
	byKind := map[Kind][]Item{}
	for _, item := range items {
		err = errors.Join(t.checkNamespace(item.Namespace), item.validate())
		if err != nil {
			return err
		}
		byKind[item.Kind] = append(byKind[item.Kind], item)
	}
	err = t.Store.LoadRecords(ctx, asRecords(byKind[Record]), asRecords(byKind[Deposit]))
	if err != nil {
		return err
	}
	err = t.loadEntries(ctx, byKind[Entry])
	if err != nil {
		return err
	}
	return t.loadLines(ctx, byKind[Line])
}

// End has every replica read the restored keys and accounts.
func (t *Target) End(ctx context.Context, id string) error {
	err := t.checkBegun(ctx, id)
	if err == nil && t.vault() != nil {
		err = t.vault().WriteEntries(ctx, t.Namespaces[0], eventRestored)
	}
	if err != nil {
		return err
	}
	return t.setMarker(ctx, "")
}

// vault returns nil if the store is none.
func (t *Target) vault() store.Vault {
	vault, _ := t.Store.(store.Vault)
	return vault
}

func (t *Target) checkNamespace(namespace string) error {
	if slices.Contains(t.Namespaces, namespace) {
		return nil
	}
	return invalid.Errorf("the backup has the namespace %.40q, and this server only %s; give its policy the same namespace",
		namespace, strings.Join(t.Namespaces, " and "))
}

func (t *Target) setMarker(ctx context.Context, id string) error {
	if t.vault() == nil {
		t.marker.Store(&id)
		return nil
	}
	return t.vault().SetNote(ctx, t.Namespaces[0], markerNote, id, resumeWithin)
}

func (t *Target) getMarker(ctx context.Context) (string, error) {
	if t.vault() != nil {
		return t.vault().Note(ctx, t.Namespaces[0], markerNote)
	}
	id := t.marker.Load()
	if id == nil {
		return "", nil
	}
	return *id, nil
}

func (t *Target) checkBegun(ctx context.Context, id string) error {
	begun, err := t.getMarker(ctx)
	if err == nil && (begun == "" || begun != id) {
		return ErrNotBegun
	}
	return err
}

// checkEmpty overlooks the counters of addresses and the audit trail, as a server
// that has just started may have those.
func (t *Target) checkEmpty(ctx context.Context) error {
	now, err := t.Store.Now(ctx)
	if err != nil {
		return err
	}
	accounts := t.Namespaces[0] + ":{" + store.AccountOwner
	for record, err := range store.Records(ctx, t.Store, accounts, func(string) bool { return true }) {
		if err != nil {
			return err
		}
		summary, unreadable := ledger.Summarize(record.Data, now)
		if unreadable != nil || !summary.Expires.IsZero() {
			return ErrNotEmpty
		}
	}
	if t.vault() == nil {
		return nil
	}
	entries, next, err := t.vault().ListEntries(ctx, t.Namespaces[0], "", 1)
	if len(entries) > 0 || next != "" {
		return ErrNotEmpty
	}
	return err
}

func asRecords(items []Item) []store.Record {
	records := make([]store.Record, len(items))
	for i, item := range items {
		records[i] = store.Record{Name: item.Name, Data: item.Data}
	}
	return records
}

func (t *Target) loadEntries(ctx context.Context, items []Item) error {
	byNamespace := map[string]map[string]string{}
	for _, item := range items {
		if byNamespace[item.Namespace] == nil {
			byNamespace[item.Namespace] = map[string]string{}
		}
		// A backup may have an entry twice.
		byNamespace[item.Namespace][item.Name] = string(item.Data)
	}
	for namespace, values := range byNamespace {
		err := t.replaceEntries(ctx, namespace, values)
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *Target) replaceEntries(ctx context.Context, namespace string, values map[string]string) error {
	vault := t.vault()
	if vault == nil {
		return store.ErrNoVault
	}
	names := slices.Sorted(maps.Keys(values))
	present, err := vault.Entries(ctx, namespace, names...)
	if err != nil {
		return err
	}
	writes := make([]store.Write, len(names))
	for i, name := range names {
		writes[i] = store.Write{Name: name, Was: present[i], Value: values[name]}
	}
	return vault.WriteEntries(ctx, namespace, eventRestoring, writes...)
}

func (t *Target) loadLines(ctx context.Context, items []Item) error {
	journal, isJournal := t.Store.(store.Journal)
	if !isJournal {
		return nil
	}
	for _, item := range items {
		err := journal.AppendLine(ctx, item.Namespace, store.Line{ID: item.Name, Subject: item.Subject, Text: string(item.Data)})
		if err != nil {
			return err
		}
	}
	return nil
}
