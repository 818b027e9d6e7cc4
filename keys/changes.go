package keys

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"
)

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
	err = d.withRecord(ctx, id, func(found *Record, _ string) error { r = found; return nil })
	return r, err
}

// update refuses a key that the policy lists, as no change to its record would have effect.
func (d *Directory) update(ctx context.Context, id string, change func(r *Record, was string) error) error {
	for _, grant := range d.static {
		if grant.ID == id {
			return InvalidError{errors.New("the policy lists this key, and that entry decides; change it or remove it in keys.static first")}
		}
	}
	return d.withRecord(ctx, id, change)
}

// withRecord gives change a record and its stored text.
func (d *Directory) withRecord(ctx context.Context, id string, change func(r *Record, was string) error) error {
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

// Edit has the fields of a key to change. Those that are nil stay, and "" clears one.
type Edit struct {
	Plan    *Text `json:"plan,omitempty"`
	Name    *Text `json:"name,omitempty"`
	Limits  *Text `json:"limits,omitempty"`
	Rules   *Text `json:"rules,omitempty"`
	Renews  *Text `json:"renews,omitempty"`
	Expires *Text `json:"expires,omitempty"`
}

// Edit changes a key, also one that has expired. Its usage stays.
func (d *Directory) Edit(ctx context.Context, id string, edit Edit) (changed *Record, err error) {
	err = d.update(ctx, id, func(r *Record, was string) error {
		switch {
		case edit == Edit{}:
			return InvalidError{errors.New("name a field to change")}
		case r.Revoked != "":
			return InvalidError{errors.New("this key is revoked")}
		case r.Successor != "" && edit.Expires != nil:
			return InvalidError{fmt.Errorf("this key was rotated, and ends with its grace; its successor is %s", r.Successor)}
		case edit.Rules != nil:
			// The rules are checked as a new key's are.
			r.ID = ""
		}
		for field, value := range map[*Text]*Text{
			&r.Plan: edit.Plan, &r.Name: edit.Name, &r.Limits: edit.Limits, &r.Rules: edit.Rules, &r.Renews: edit.Renews, &r.Expires: edit.Expires,
		} {
			*field = *cmp.Or(value, field)
		}
		if err := d.normalize(r); err != nil {
			return err
		}
		changed = r
		return d.announce(ctx, eventKey+id, r.replacing(was))
	})
	return changed, err
}
