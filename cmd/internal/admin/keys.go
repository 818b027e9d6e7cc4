package admin

import (
	"cmp"
	"net/http"
	"time"

	"go.uber.org/zap"

	"github.com/plangate/plangate/internal/timetext"
	"github.com/plangate/plangate/keys"
)

// Key is a managed key without its digest.
type Key struct {
	keys.Record
	Status string `json:"status"`
	// Fault is what the policy in force lacks for it.
	Fault string `json:"fault,omitempty"`
	// Key is the secret itself. It is set only when the key was just made.
	Key string `json:"key,omitempty"`
}

func (a *api) keyOf(record *keys.Record, secret string) Key {
	key := Key{Record: *record, Status: record.Status(), Fault: a.manager().Fault(record), Key: secret}
	key.SHA256 = ""
	return key
}

// keyChanged takes the results of a change to a key. Unless that failed, it logs it and shows the key.
func (a *api) keyChanged(r *http.Request, action string, record *keys.Record, secret string, err error) (Key, error) {
	if err != nil {
		return Key{}, err
	}
	a.logChange(r, action, zap.String("key_id", cmp.Or(r.PathValue("id"), record.ID)),
		zap.String("account", string(record.Account)), zap.String("plan", string(record.Plan)))
	return a.keyOf(record, secret), nil
}

func (a *api) exportKeys(r *http.Request) (Page[*keys.Record], error) {
	limit, err := pageLimit(r)
	if err != nil {
		return Page[*keys.Record]{}, err
	}
	query := r.URL.Query()
	records, next, err := a.manager().List(r.Context(), query.Get("account"), query.Get("cursor"), min(limit, keys.MaxImport))
	return newPage(records, next), err
}

func (a *api) listKeys(r *http.Request) (Page[Key], error) {
	records, err := a.exportKeys(r)
	var shown []Key
	for _, record := range records.Items {
		shown = append(shown, a.keyOf(record, ""))
	}
	return newPage(shown, records.Next), err
}

func (a *api) getKey(r *http.Request) (Key, error) {
	record, err := a.manager().Get(r.Context(), r.PathValue("id"))
	if err != nil {
		return Key{}, err
	}
	return a.keyOf(record, ""), nil
}

// NewKey is a key to make.
type NewKey struct {
	Name keys.Text `json:"name,omitempty"`
	keys.Answer
}

func (a *api) createKey(r *http.Request, key NewKey) (Key, error) {
	secret, record, err := a.manager().Create(r.Context(), key.Name, key.Answer)
	return a.keyChanged(r, "create key", record, secret, err)
}

// Rotation keeps the old key for Grace: a day unless it says, and "0" for no time.
type Rotation struct {
	Grace string `json:"grace,omitempty"`
}

func (a *api) rotateKey(r *http.Request, rotation Rotation) (Key, error) {
	var grace time.Duration
	if rotation.Grace != "0" && rotation.Grace != "0s" {
		var err error
		grace, err = timetext.ParseDuration(cmp.Or(rotation.Grace, "1d"))
		if err != nil {
			return Key{}, invalidf("grace: %w", err)
		}
	}
	secret, record, err := a.manager().Rotate(r.Context(), r.PathValue("id"), grace)
	return a.keyChanged(r, "rotate key", record, secret, err)
}

func (a *api) revokeKey(r *http.Request) (Key, error) {
	record, err := a.manager().Revoke(r.Context(), r.PathValue("id"))
	return a.keyChanged(r, "revoke key", record, "", err)
}

// PlanChange moves a key to a plan.
type PlanChange struct {
	Plan keys.Text `json:"plan"`
}

func (a *api) setPlan(r *http.Request, change PlanChange) (Key, error) {
	record, err := a.manager().Edit(r.Context(), r.PathValue("id"), keys.Edit{Plan: &change.Plan})
	return a.keyChanged(r, "set plan", record, "", err)
}

func (a *api) editKey(r *http.Request, edit keys.Edit) (Key, error) {
	record, err := a.manager().Edit(r.Context(), r.PathValue("id"), edit)
	return a.keyChanged(r, "edit key", record, "", err)
}

func (a *api) forget(r *http.Request, what keys.Forgetting) (Done, error) {
	if err := a.manager().Forget(r.Context(), what); err != nil {
		return Done{}, err
	}
	a.logChange(r, "forget lookups", zap.String("key_id", what.ID), zap.String("account", what.Account), zap.Bool("all", what.All))
	return Done{OK: true}, nil
}

// Import is keys to add, or with DryRun only to check.
type Import struct {
	Keys   []keys.Record `json:"keys"`
	DryRun bool          `json:"dry_run,omitempty"`
}

func (a *api) importKeys(r *http.Request, batch Import) (keys.Imported, error) {
	result, err := a.manager().Import(r.Context(), batch.Keys, batch.DryRun)
	if err == nil && result.Added > 0 && !batch.DryRun {
		a.logChange(r, "import keys", zap.Int("added", result.Added))
	}
	return result, err
}
