package admin

import (
	"net/http"

	"github.com/plangate/plangate/cmd/internal/audit"
	"github.com/plangate/plangate/gate/operator"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/backup"
)

// maxBackupPage is about the most items on a page, so that none keeps decisions waiting.
const maxBackupPage = 1000

func newRestorer(config Config) *backup.Target {
	namespaces := []string{config.Namespace}
	if config.DescriptorsNamespace != "" && config.DescriptorsNamespace != config.Namespace {
		namespaces = append(namespaces, config.DescriptorsNamespace)
	}
	return &backup.Target{Store: config.Store.(backup.Store), Namespaces: namespaces, AssumeDurable: config.AssumeDurable}
}

func (a *API) listBackup(r *http.Request, given Paging) (operator.Page[backup.Item], error) {
	paging, err := given.read(maxBackupPage)
	if err != nil {
		return operator.Page[backup.Item]{}, err
	}
	source := backup.Source{Store: a.restorer.Store, Namespaces: a.restorer.Namespaces}
	items, next, err := source.Page(r.Context(), paging.After, paging.Limit)
	if err == nil && paging.After == "" {
		a.record(r, audit.Entry{Action: "begin backup"})
	}
	return newPage(items, next), err
}

func (a *API) beginRestore(r *http.Request, contents backup.Contents) (Done, error) {
	err := a.restorer.Begin(r.Context(), contents)
	if err != nil {
		return Done{}, err
	}
	a.record(r, audit.Entry{Action: "begin restore", New: audit.Value(contents)})
	done := Done{OK: true}
	_, keepsLines := a.restorer.Store.(store.Journal)
	if !keepsLines {
		done.Warning = "the memory store takes no audit trail, and forgets the rest on exit"
	}
	return done, nil
}

// Restore names a restore that has begun, by its backup's ID.
type Restore struct {
	ID string `json:"id"`
}

// RestoredItems are the next items of a backup.
type RestoredItems struct {
	Restore
	Items []backup.Item `json:"items"`
}

func (a *API) restoreItems(r *http.Request, given RestoredItems) (Done, error) {
	return Done{OK: true}, a.restorer.Load(r.Context(), given.ID, given.Items)
}

func (a *API) endRestore(r *http.Request, given Restore) (Done, error) {
	err := a.restorer.End(r.Context(), given.ID)
	if err != nil {
		return Done{}, err
	}
	a.record(r, audit.Entry{Action: "end restore", New: audit.Value(given)})
	return Done{OK: true}, nil
}
