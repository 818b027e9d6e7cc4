package admin

import (
	"context"
	"net/http"
	"strings"

	"github.com/plangate/plangate/cmd/internal/audit"
	"github.com/plangate/plangate/cmd/internal/backup"
	"github.com/plangate/plangate/gate/operator"
	"github.com/plangate/plangate/plans"
)

// maxBackupPage is about the most items on a page, so that none keeps decisions waiting.
const maxBackupPage = 1000

// backups are the two ends of a backup.
type backups struct {
	source *backup.Source
	target *backup.Target
}

func newRestorer(config Config) *backups {
	namespaces := []string{config.Namespace}
	if config.DescriptorsNamespace != "" && config.DescriptorsNamespace != config.Namespace {
		namespaces = append(namespaces, config.DescriptorsNamespace)
	}
	policy := func() *plans.Policy { return nil }
	catchUp := func(context.Context) {}
	if config.Gate != nil {
		policy = config.Gate.Policy
		// A replica that is behind does not stop the backup, and books that are down fail its next step.
		catchUp = func(ctx context.Context) { _ = config.Gate.Keeper().Sync(ctx) }
	}
	return &backups{
		source: &backup.Source{Store: config.Store, Namespaces: namespaces, Books: config.Books, CatchUp: catchUp},
		target: &backup.Target{Store: config.Store, Namespaces: namespaces, Books: config.Books, Policy: policy},
	}
}

func (a *API) listBackup(r *http.Request, given Paging) (operator.Page[backup.Item], error) {
	paging, err := given.read(maxBackupPage)
	if err != nil {
		return operator.Page[backup.Item]{}, err
	}
	items, next, err := a.restorer.source.Page(r.Context(), paging.After, paging.Limit)
	if err == nil && paging.After == "" {
		a.record(r, audit.Entry{Action: "begin backup"})
	}
	return newPage(items, next), err
}

func (a *API) beginRestore(r *http.Request, contents backup.Contents) (Done, error) {
	warning, err := a.restorer.target.Begin(r.Context(), contents)
	if err != nil {
		return Done{}, err
	}
	a.record(r, audit.Entry{Action: "begin restore", New: audit.Value(contents)})
	return Done{OK: true, Warning: warning}, nil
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
	warnings, err := a.restorer.target.Load(r.Context(), given.ID, given.Items)
	return Done{OK: true, Warning: strings.Join(warnings, "; ")}, err
}

func (a *API) endRestore(r *http.Request, given Restore) (Done, error) {
	err := a.restorer.target.End(r.Context(), given.ID)
	if err != nil {
		return Done{}, err
	}
	if a.gate != nil && a.gate.Keeper() != nil {
		a.gate.Keeper().RebuildSoon()
	}
	a.record(r, audit.Entry{Action: "end restore", New: audit.Value(given)})
	return Done{OK: true}, nil
}
