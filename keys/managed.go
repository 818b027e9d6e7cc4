package keys

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
)

// Prefix starts every key that plangate makes, so that scanners can spot one.
const Prefix = "pgk_"

// The vault has each record under its ID, and under accountEntry and the account
// the IDs of that account's newest keys.
const (
	accountEntry      = "~"
	indexedPerAccount = 50
)

// The errors of managing keys.
var (
	ErrNoVault  = fmt.Errorf("%w: the memory store forgets everything on exit; serve with --store sqlite:PATH or redis://HOST", store.ErrNotDurable)
	ErrNotFound = errors.New("there is no managed key with this id")
)

// InvalidError says what is wrong with a request to manage keys.
type InvalidError struct{ error }

// Record is a managed key. Its JSON is both the stored and the exported form.
type Record struct {
	ID string `json:"id,omitempty"`
	// SHA256 is the key's digest, in hexadecimal.
	SHA256 string `json:"sha256,omitempty"`
	Name   Text   `json:"name,omitempty"`
	Answer
	// Created and Revoked are times. Successor is the key that replaced this one.
	Created   Text `json:"created,omitempty"`
	Revoked   Text `json:"revoked,omitempty"`
	Successor Text `json:"successor,omitempty"`
}

// Status is "active", "expired" or "revoked".
func (r *Record) Status() string {
	if r.Revoked != "" {
		return "revoked"
	}
	if expires, _ := r.Expires.time(""); (&Grant{Expires: expires}).expired() {
		return "expired"
	}
	return "active"
}

func timeText(t time.Time) Text { return Text(t.UTC().Format(time.RFC3339)) }

// normalize validates a record, gives it its ID, and writes its values in one way.
// One that has an ID already may be older than the policy, and name a rule that is gone.
func (d *Directory) normalize(r *Record) error {
	isNew := r.ID == ""
	digest, err := hex.DecodeString(r.SHA256)
	if err != nil || len(digest) != sha256.Size {
		return InvalidError{errors.New("sha256 must be 64 hexadecimal digits")}
	}
	r.ID, r.SHA256 = ID(Digest(digest)), hex.EncodeToString(digest)
	if r.Account == "" {
		return InvalidError{errors.New("no account is given")}
	}
	if plans.CheckAccount(string(r.Name)) != nil {
		return InvalidError{errors.New("a name is up to 200 bytes of text, with no tab or line break")}
	}
	if r.Successor != "" && !IsID(string(r.Successor)) {
		return InvalidError{errors.New("a successor is a key's id")}
	}
	for field, text := range map[string]*Text{"created": &r.Created, "revoked": &r.Revoked, "expires": &r.Expires, "renews": &r.Renews} {
		switch t, err := text.time(field); {
		case err != nil:
			return InvalidError{err}
		case *text == "":
		case field == "renews":
			*text = Text(t.Format(time.DateOnly))
		default:
			*text = timeText(t)
		}
	}
	grant, err := r.Grant(d.policy, r.ID)
	if err == nil && isNew {
		err = grant.errDroppedRule()
	}
	switch {
	case err == nil:
		r.Plan = Text(grant.Plan.Name)
	case r.Revoked == "":
		return InvalidError{err}
	case plans.CheckAccount(string(r.Account)) != nil:
		// A revoked key may have a plan that is gone, but not this.
		return InvalidError{plans.CheckAccount(string(r.Account))}
	}
	return nil
}

// Fault says what the policy in force lacks for an active key, or is "".
func (d *Directory) Fault(r *Record) string {
	if r.Status() != "active" {
		return ""
	}
	grant, err := r.Grant(d.policy, r.ID)
	if err != nil {
		return "gets 503: " + err.Error()
	}
	if err := grant.errDroppedRule(); err != nil {
		return err.Error()
	}
	return ""
}

// readAll returns records, or nil for those that are absent, with their stored text.
func (d *Directory) readAll(ctx context.Context, ids []string) ([]*Record, []string, error) {
	texts, err := d.options.Vault.Entries(ctx, d.policy.Namespace, ids...)
	if err != nil {
		return nil, nil, err
	}
	records := make([]*Record, len(texts))
	for i, text := range texts {
		if text == "" {
			continue
		}
		if err := json.Unmarshal([]byte(text), &records[i]); err != nil {
			return nil, nil, fmt.Errorf("the record of key %s is damaged: %w", ids[i], err)
		}
	}
	return records, texts, nil
}

func (d *Directory) read(ctx context.Context, id string) (*Record, string, error) {
	records, texts, err := d.readAll(ctx, []string{id})
	if err != nil {
		return nil, "", err
	}
	return records[0], texts[0], nil
}

func (r *Record) replacing(was string) store.Write {
	text, _ := json.Marshal(r) // Strings always marshal.
	return store.Write{Name: r.ID, Was: was, Value: string(text)}
}

// add writes new records, their accounts' indexes and some other writes, or nothing.
func (d *Directory) add(ctx context.Context, event string, records []*Record, writes ...store.Write) error {
	if err := d.options.Vault.CheckDurable(ctx); err != nil {
		return err
	}
	var names []string
	added := map[string][]string{}
	for _, r := range records {
		name := accountEntry + string(r.Account)
		if added[name] == nil {
			names = append(names, name)
		}
		added[name], writes = append(added[name], r.ID), append(writes, r.replacing(""))
	}
	indexes, err := d.options.Vault.Entries(ctx, d.policy.Namespace, names...)
	if err != nil {
		return err
	}
	for i, name := range names {
		slices.Reverse(added[name])
		ids := slices.Concat(added[name], strings.Fields(indexes[i]))
		writes = append(writes, store.Write{Name: name, Was: indexes[i], Value: strings.Join(ids[:min(len(ids), indexedPerAccount)], " ")})
	}
	return d.announce(ctx, event, writes...)
}

// manage runs a change again for as long as others get in between its reads and its write.
func (d *Directory) manage(ctx context.Context, change func() error) error {
	if d.options.Vault == nil {
		return ErrNoVault
	}
	for {
		if err := change(); !errors.Is(err, store.ErrConflict) || ctx.Err() != nil {
			return err
		}
	}
}
