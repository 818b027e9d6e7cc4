package admin

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/plangate/plangate/cmd/internal/audit"
	"github.com/plangate/plangate/gate/operator"
	"github.com/plangate/plangate/internal/invalid"
	"github.com/plangate/plangate/internal/timetext"
	"github.com/plangate/plangate/keys"
)

// Key is a managed key without its digest.
type Key struct {
	keys.Record
	Status      string   `json:"status" enum:"active,expired,revoked"`
	Fault       string   `json:"fault,omitempty" doc:"What the policy in force lacks for an active key."`
	Key         string   `json:"key,omitempty" doc:"The key itself, only in the answer that made it."`
	AccountPlan string   `json:"account_plan,omitempty" doc:"The account's own plan, if it has one. The key then gets that, whatever its plan is."`
	Warnings    []string `json:"warnings,omitempty" doc:"Only in the answer to a change: where the key does not get what its fields say."`
}

func (a *API) keyOf(ctx context.Context, record *keys.Record) Key {
	key := Key{Record: *withoutDigest(record), Status: record.Status(), Fault: a.manager().Fault(record)}
	var err error
	key.AccountPlan, err = a.manager().AccountPlan(ctx, string(record.Account))
	if err != nil {
		key.Fault = cmp.Or(key.Fault, "its account cannot be read: "+err.Error())
	}
	return key
}

// changedKey answers a change that leaves a key in use.
func (a *API) changedKey(ctx context.Context, change keys.Change[keys.Record]) Key {
	key := a.keyOf(ctx, change.New)
	key.Warnings = a.manager().KeyWarnings(ctx, change)
	return key
}

// withoutDigest returns nil for nil.
func withoutDigest(record *keys.Record) *keys.Record {
	if record == nil {
		return nil
	}
	shown := *record
	shown.SHA256 = ""
	return &shown
}

func (a *API) recordKey(r *http.Request, action string, change keys.Change[keys.Record]) {
	a.record(r, audit.Entry{
		Action:  action,
		Account: string(change.New.Account),
		KeyID:   change.New.ID,
		Old:     audit.Value(withoutDigest(change.Old)),
		New:     audit.Value(withoutDigest(change.New)),
	})
}

func (a *API) exportKeys(r *http.Request, given PageQuery) (operator.Page[*keys.Record], error) {
	paging, err := given.read(keys.MaxImport)
	if err != nil {
		return operator.Page[*keys.Record]{}, err
	}
	records, next, err := a.manager().Search(r.Context(), keys.KeyQuery{Account: given.Account, After: paging.After, Limit: paging.Limit})
	return newPage(records, next), err
}

// maxKeyPage is the most keys on a page.
const maxKeyPage = 5000

// KeyQuery picks managed keys.
type KeyQuery struct {
	PageQuery
	Search string `json:"search,omitempty" doc:"Part of the key's account or name in any letter case, or the start of its id."`
	Plan   string `json:"plan,omitempty" doc:"Only those whose own plan this is."`
	Status string `json:"status,omitempty" enum:"active,expired,revoked"`
	Order  string `json:"order,omitempty" enum:"account,newest" doc:"By account and then by age, unless given."`
}

func (a *API) listKeys(r *http.Request, given KeyQuery) (operator.Page[Key], error) {
	paging, err := given.read(maxKeyPage)
	if err != nil {
		return operator.Page[Key]{}, err
	}
	order := cmp.Or(given.Order, "account")
	if order != "account" && order != "newest" {
		return operator.Page[Key]{}, invalid.Errorf("order is account or newest")
	}
	query := keys.KeyQuery{
		Search:      given.Search,
		Account:     given.Account,
		Plan:        given.Plan,
		Status:      given.Status,
		NewestFirst: order == "newest",
		After:       paging.After,
		Limit:       paging.Limit,
	}
	records, next, err := a.manager().Search(r.Context(), query)
	if err != nil {
		return operator.Page[Key]{}, err
	}
	var shown []Key
	for _, record := range records {
		shown = append(shown, a.keyOf(r.Context(), record))
	}
	page := newPage(shown, next)
	isOnlyPage := paging.After == "" && next == ""
	if isOnlyPage {
		page.Total = new(len(records))
		return page, nil
	}
	page.Total, err = a.manager().Count(r.Context(), query)
	return page, err
}

// KeyID picks a managed key in a path.
type KeyID struct {
	ID string `json:"-" path:"id" pattern:"^[0-9a-f]{16}$"`
}

func (a *API) getKey(r *http.Request, given KeyID) (Key, error) {
	record, err := a.manager().Get(r.Context(), given.ID)
	if err != nil {
		return Key{}, err
	}
	return a.keyOf(r.Context(), record), nil
}

// NewKey is a key to make.
type NewKey struct {
	Name keys.Text `json:"name,omitempty"`
	keys.Answer
}

func (a *API) createKey(r *http.Request, given NewKey) (Key, error) {
	secret, record, err := a.manager().Create(r.Context(), given.Name, given.Answer)
	if err != nil {
		return Key{}, err
	}
	change := keys.Change[keys.Record]{New: record}
	a.recordKey(r, "create key", change)
	key := a.changedKey(r.Context(), change)
	key.Key = secret
	return key, nil
}

// Rotation replaces a key.
type Rotation struct {
	KeyID
	Grace string     `json:"grace,omitempty" doc:"How long the old key still works: 1d unless given. 0 ends it at once."`
	Cap   *keys.Text `json:"cap,omitempty" doc:"The new key's. It has the old one's unless given, and none for an empty string."`
	Allow *keys.Text `json:"allow,omitempty" doc:"The same."`
}

func (a *API) rotateKey(r *http.Request, rotation Rotation) (Key, error) {
	var grace time.Duration
	if rotation.Grace != "0" && rotation.Grace != "0s" {
		var err error
		grace, err = timetext.ParseDuration(cmp.Or(rotation.Grace, "1d"))
		if err != nil {
			return Key{}, invalid.Errorf("grace: %w", err)
		}
	}
	secret, successor, change, err := a.manager().Rotate(r.Context(), rotation.ID, keys.Rotation{Grace: grace, Cap: rotation.Cap, Allow: rotation.Allow})
	if err != nil {
		return Key{}, err
	}
	a.recordKey(r, "rotate key", change)
	key := a.changedKey(r.Context(), keys.Change[keys.Record]{New: successor})
	key.Key = secret
	return key, nil
}

func (a *API) revokeKey(r *http.Request, given KeyID) (Key, error) {
	change, err := a.manager().Revoke(r.Context(), given.ID)
	if err != nil {
		return Key{}, err
	}
	a.recordKey(r, "revoke key", change)
	return a.keyOf(r.Context(), change.New), nil
}

// PlanChange moves a key to a plan.
type PlanChange struct {
	KeyID
	Plan keys.Text `json:"plan"`
}

func (a *API) setPlan(r *http.Request, given PlanChange) (Key, error) {
	return a.applyEdit(r, "set plan", KeyEdit{KeyID: given.KeyID, Edit: keys.Edit{Plan: &given.Plan}})
}

// KeyEdit changes some of a key's fields.
type KeyEdit struct {
	KeyID
	keys.Edit
}

func (a *API) editKey(r *http.Request, given KeyEdit) (Key, error) {
	return a.applyEdit(r, "edit key", given)
}

func (a *API) applyEdit(r *http.Request, action string, given KeyEdit) (Key, error) {
	change, err := a.manager().Edit(r.Context(), given.ID, given.Edit)
	if err != nil {
		return Key{}, err
	}
	if given.Renews != nil {
		a.moveCounters(r, string(change.New.Account))
	}
	a.recordKey(r, action, change)
	return a.changedKey(r.Context(), change), nil
}

func (a *API) forget(r *http.Request, what keys.Forgetting) (Done, error) {
	err := a.manager().Forget(r.Context(), what)
	if err != nil {
		return Done{}, err
	}
	a.record(r, audit.Entry{Action: "forget lookups", Account: what.Account, KeyID: what.ID, New: audit.Value(what)})
	return Done{OK: true}, nil
}

// Import is keys to add, or with DryRun only to check.
type Import struct {
	Keys   []keys.Record `json:"keys"`
	DryRun bool          `json:"dry_run,omitempty"`
}

func (a *API) importKeys(r *http.Request, batch Import) (keys.Imported, error) {
	result, err := a.manager().Import(r.Context(), batch.Keys, batch.DryRun)
	if err == nil && result.Added > 0 && !batch.DryRun {
		a.record(r, audit.Entry{Action: "import keys", New: audit.Value(result)})
	}
	return result, err
}
