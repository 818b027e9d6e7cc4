package admin

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"go.uber.org/zap"

	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/plans"
)

// Key is a managed key without its digest. Key is set only when it was just made.
type Key struct {
	keys.Record
	Status string `json:"status"`
	// Fault is what the policy in force lacks for it.
	Fault string `json:"fault,omitempty"`
	Key   string `json:"key,omitempty"`
}

func (a *api) keyOf(record *keys.Record, secret string) Key {
	key := Key{*record, record.Status(), a.gate.Keys().Fault(record), secret}
	key.SHA256 = ""
	return key
}

// keyChanged logs a change to a key, and shows the key.
func (a *api) keyChanged(r *http.Request, action string, record *keys.Record, secret string, err error) (Key, error) {
	if err != nil {
		return Key{}, err
	}
	_, err = a.changed(r, nil, action, zap.String("key_id", cmp.Or(r.PathValue("id"), record.ID)),
		zap.String("account", string(record.Account)), zap.String("plan", string(record.Plan)))
	return a.keyOf(record, secret), err
}

func (a *api) exportKeys(r *http.Request) (Page[*keys.Record], error) {
	limit, err := pageLimit(r)
	if err != nil {
		return Page[*keys.Record]{}, err
	}
	records, next, err := a.gate.Keys().List(r.Context(), r.URL.Query().Get("account"), r.URL.Query().Get("cursor"), min(limit, keys.MaxImport))
	return Page[*keys.Record]{append([]*keys.Record{}, records...), next}, err
}

func (a *api) listKeys(r *http.Request) (Page[Key], error) {
	records, err := a.exportKeys(r)
	page := Page[Key]{Items: []Key{}, Next: records.Next}
	for _, record := range records.Items {
		page.Items = append(page.Items, a.keyOf(record, ""))
	}
	return page, err
}

func (a *api) getKey(r *http.Request) (Key, error) {
	record, err := a.gate.Keys().Get(r.Context(), r.PathValue("id"))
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
	secret, record, err := a.gate.Keys().Create(r.Context(), key.Name, key.Answer)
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
		if grace, err = plans.ParseDuration(cmp.Or(rotation.Grace, "1d")); err != nil {
			return Key{}, invalid{fmt.Errorf("grace: %w", err)}
		}
	}
	secret, record, err := a.gate.Keys().Rotate(r.Context(), r.PathValue("id"), grace)
	return a.keyChanged(r, "rotate key", record, secret, err)
}

func (a *api) revokeKey(r *http.Request) (Key, error) {
	record, err := a.gate.Keys().Revoke(r.Context(), r.PathValue("id"))
	return a.keyChanged(r, "revoke key", record, "", err)
}

// PlanChange moves a key to a plan.
type PlanChange struct {
	Plan keys.Text `json:"plan"`
}

func (a *api) setPlan(r *http.Request, change PlanChange) (Key, error) {
	record, err := a.gate.Keys().Edit(r.Context(), r.PathValue("id"), keys.Edit{Plan: &change.Plan})
	return a.keyChanged(r, "set plan", record, "", err)
}

func (a *api) editKey(r *http.Request, edit keys.Edit) (Key, error) {
	record, err := a.gate.Keys().Edit(r.Context(), r.PathValue("id"), edit)
	return a.keyChanged(r, "edit key", record, "", err)
}

func (a *api) forget(r *http.Request, what keys.Forgetting) (Done, error) {
	return a.changed(r, a.gate.Keys().Forget(r.Context(), what), "forget lookups",
		zap.String("key_id", what.ID), zap.String("account", what.Account), zap.Bool("all", what.All))
}

// Import is keys to add, or with DryRun only to check.
type Import struct {
	Keys   []keys.Record `json:"keys"`
	DryRun bool          `json:"dry_run,omitempty"`
}

func (a *api) importKeys(r *http.Request, batch Import) (keys.Imported, error) {
	result, err := a.gate.Keys().Import(r.Context(), batch.Keys, batch.DryRun)
	if result.Added > 0 && !batch.DryRun {
		_, err = a.changed(r, err, "import keys", zap.Int("added", result.Added))
	}
	return result, err
}
