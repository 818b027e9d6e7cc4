package keys

import (
	"cmp"
	"context"
	"crypto/rand"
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
func (d *Directory) normalize(r *Record) error {
	digest, err := hex.DecodeString(r.SHA256)
	if err != nil || len(digest) != sha256.Size {
		return InvalidError{errors.New("sha256 must be 64 hexadecimal digits")}
	}
	r.ID, r.SHA256 = ID(Digest(digest)), hex.EncodeToString(digest)
	if r.Account == "" {
		return InvalidError{errors.New("no account is given")}
	}
	if plans.CheckAccount(string(r.Name)) != nil || r.Successor != "" && !IsID(string(r.Successor)) {
		return InvalidError{errors.New("a name is up to 200 bytes of text on one line, and a successor is a key's id")}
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

// mint gives a record a new key, with 130 random bits.
func (d *Directory) mint(r *Record) (key string, err error) {
	key = Prefix + strings.ToLower(rand.Text())
	r.SHA256, r.Created, r.Revoked, r.Successor = fmt.Sprintf("%x", sha256.Sum256([]byte(key))), timeText(time.Now()), "", ""
	if err := d.normalize(r); err != nil {
		return "", err
	}
	if r.Status() != "active" {
		return "", InvalidError{errors.New("the key's expiry is in the past")}
	}
	return key, nil
}

// Create makes a key, and returns it: only its digest is stored.
func (d *Directory) Create(ctx context.Context, name Text, answer Answer) (key string, r *Record, err error) {
	r = &Record{Name: name, Answer: answer}
	err = d.manage(ctx, func() error {
		if key, err = d.mint(r); err != nil {
			return err
		}
		return d.add(ctx, eventAdded, []*Record{r})
	})
	return key, r, err
}

// Get returns a managed key's record.
func (d *Directory) Get(ctx context.Context, id string) (r *Record, err error) {
	err = d.update(ctx, id, func(found *Record, _ string) error { r = found; return nil })
	return r, err
}

// update gives change a record and its stored text.
func (d *Directory) update(ctx context.Context, id string, change func(r *Record, was string) error) error {
	return d.manage(ctx, func() error {
		if !IsID(id) {
			return ErrNotFound
		}
		r, was, err := d.read(ctx, id)
		if err != nil || r == nil {
			return cmp.Or(err, ErrNotFound)
		}
		return change(r, was)
	})
}

// Rotate makes a new key with the same account, and so the same quota. The old
// one expires after grace.
func (d *Directory) Rotate(ctx context.Context, id string, grace time.Duration) (key string, next *Record, err error) {
	err = d.update(ctx, id, func(old *Record, was string) error {
		if old.Successor != "" {
			return InvalidError{fmt.Errorf("this key was already rotated; its successor is %s", old.Successor)}
		}
		if old.Status() != "active" {
			return InvalidError{fmt.Errorf("this key is %s; create a new one", old.Status())}
		}
		next = new(*old)
		if key, err = d.mint(next); err != nil {
			return err
		}
		// Normalized times sort as text.
		if ends := timeText(time.Now().Add(grace)); old.Expires == "" || ends < old.Expires {
			old.Expires = ends
		}
		old.Successor = Text(next.ID)
		return d.add(ctx, eventKey+id, []*Record{next}, old.replacing(was))
	})
	return key, next, err
}

// Revoke ends a key for good. Its record stays, so that its callers are told why.
func (d *Directory) Revoke(ctx context.Context, id string) (revoked *Record, err error) {
	err = d.update(ctx, id, func(r *Record, was string) error {
		revoked, r.Revoked = r, cmp.Or(r.Revoked, timeText(time.Now()))
		return d.announce(ctx, eventKey+id, r.replacing(was))
	})
	return revoked, err
}

// SetPlan moves a key to another plan. Its usage and its own limits stay.
func (d *Directory) SetPlan(ctx context.Context, id string, plan Text) (changed *Record, err error) {
	err = d.update(ctx, id, func(r *Record, was string) error {
		if r.Revoked != "" {
			return InvalidError{errors.New("this key is revoked")}
		}
		changed, r.Plan = r, plan
		if err := d.normalize(r); err != nil {
			return err
		}
		return d.announce(ctx, eventKey+id, r.replacing(was))
	})
	return changed, err
}
