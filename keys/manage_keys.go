package keys

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/internal/invalid"
	"github.com/plangate/plangate/plans/parsed"
)

// Create makes a key and returns it. Only its digest is stored.
func (m *Manager) Create(ctx context.Context, name Text, answer Answer) (key string, record *Record, err error) {
	record = &Record{Name: name, Answer: answer}
	err = m.transact(ctx, func() error {
		key, err = m.mint(record, refuseUnknownRules)
		if err != nil {
			return err
		}
		err = m.checkNewOfKey(ctx, record, answer.overrides())
		if err != nil {
			return err
		}
		return m.add(ctx, record.Row())
	})
	return key, record, err
}

// mint gives a record a new key, with 130 random bits.
func (m *Manager) mint(record *Record, rules ruleCheck) (key string, err error) {
	key = Prefix + strings.ToLower(rand.Text())
	record.SHA256 = fmt.Sprintf("%x", sha256.Sum256([]byte(key)))
	record.Created = timeText(time.Now())
	err = m.check(record, rules)
	if err != nil {
		return "", err
	}
	if record.Status() != books.KeyActive {
		return "", invalid.Errorf("the key's expiry is in the past")
	}
	return key, nil
}

// ruleCheck says what becomes of limits for a rule that the policy lacks. In a
// new key they are a typing mistake, but an old key may outlive a rule.
type ruleCheck bool

const (
	refuseUnknownRules ruleCheck = true
	allowUnknownRules  ruleCheck = false
)

// check normalizes a record, and checks it against the policy.
func (m *Manager) check(record *Record, rules ruleCheck) error {
	err := record.normalize()
	if err != nil {
		return invalid.Error{Err: err}
	}
	own, err := m.planOf(record)
	if err == nil && rules == refuseUnknownRules {
		err = own.droppedRuleError()
	}
	switch {
	case err == nil:
		record.Plan = Text(own.plan.Name)
	case record.Revoked == "":
		// Only a revoked key may have a plan that is gone.
		return invalid.Error{Err: err}
	}
	return nil
}

// planOf returns the plan that a record has by itself, even if it is revoked.
func (m *Manager) planOf(record *Record) (ownPlan, error) {
	key, err := record.facts(record.ID)
	if err != nil {
		return ownPlan{}, err
	}
	return m.directory.buildPlan(planRecipe{name: key.plan, key: key.own})
}

// Fault says what the policy lacks for an active key. It is "" if nothing.
func (m *Manager) Fault(record *Record) string {
	if record.Status() != books.KeyActive {
		return ""
	}
	own, err := m.planOf(record)
	if err != nil {
		return "gets 503: " + err.Error()
	}
	err = own.droppedRuleError()
	if err != nil {
		return err.Error()
	}
	return ""
}

// add saves some keys, of which at least one is new.
func (m *Manager) add(ctx context.Context, rows ...books.Key) error {
	err := m.books.Save(ctx, books.Rows{Keys: rows})
	if err == nil {
		m.directory.managed.awaitOthers()
	}
	return err
}

// Get returns a managed key's record.
func (m *Manager) Get(ctx context.Context, id string) (*Record, error) {
	row, err := m.readKey(ctx, id)
	if err != nil {
		return nil, err
	}
	return recordOf(row), nil
}

func (m *Manager) readKey(ctx context.Context, id string) (books.Key, error) {
	err := m.books.CheckLasting()
	if err != nil {
		return books.Key{}, err
	}
	if !IsID(id) {
		return books.Key{}, ErrNotFound
	}
	rows, err := m.books.Keys(ctx, id)
	if len(rows) == 0 {
		return books.Key{}, cmp.Or(err, ErrNotFound)
	}
	return rows[0], nil
}

// changeKey saves a key's record as change leaves it, with the successor that change may
// return. It refuses a key that the policy lists, whose record has no effect.
func (m *Manager) changeKey(ctx context.Context, id string, change func(*Record) (successor *Record, err error)) (Change[Record], error) {
	if m.directory.static.byID()[id] != nil {
		return Change[Record]{}, invalid.Errorf("the policy lists this key, and that entry decides; change it or remove it in keys.static first")
	}
	var changed Change[Record]
	err := m.transact(ctx, func() error {
		old, err := m.readKey(ctx, id)
		if err != nil {
			return err
		}
		changed = Change[Record]{Old: recordOf(old), New: recordOf(old)}
		successor, err := change(changed.New)
		if err != nil {
			return err
		}
		row := changed.New.Row()
		row.Changed = old.Changed
		if successor != nil {
			return m.add(ctx, row, successor.Row())
		}
		return m.books.Save(ctx, books.Rows{Keys: []books.Key{row}})
	})
	return changed, err
}

// Rotation says how a key is replaced.
type Rotation struct {
	// Grace is how long the old key still works.
	Grace time.Duration
	// Cap and Allow are the new key's. It has the old one's where they are nil, and none for "".
	Cap, Allow *Text
}

// Rotate makes a new key with the same account, and so the same quota. The two
// also count in one cap.
func (m *Manager) Rotate(ctx context.Context, id string, rotation Rotation) (key string, next *Record, rotated Change[Record], err error) {
	rotated, err = m.changeKey(ctx, id, func(record *Record) (*Record, error) {
		if record.Successor != "" {
			return nil, invalid.Errorf("this key was already rotated; its successor is %s", record.Successor)
		}
		if record.Status() != books.KeyActive {
			return nil, invalid.Errorf("this key is %s; create a new one", record.Status())
		}
		next = &Record{Name: record.Name, Answer: record.Answer, Lineage: cmp.Or(record.Lineage, Text(id))}
		next.Cap.set(rotation.Cap)
		next.Allow.set(rotation.Allow)
		key, err = m.mint(next, allowUnknownRules)
		if err != nil {
			return nil, err
		}
		err = m.checkNewOfKey(ctx, next, parsed.Overrides{Cap: rotation.Cap.text()})
		if err != nil {
			return nil, err
		}
		ends := timeText(time.Now().Add(rotation.Grace))
		if record.Expires == "" || ends < record.Expires {
			record.Expires = ends
		}
		record.Successor = Text(next.ID)
		return next, nil
	})
	return key, next, rotated, err
}

// Revoke ends a key for good. Its record stays, so that its callers are told why.
func (m *Manager) Revoke(ctx context.Context, id string) (Change[Record], error) {
	return m.changeKey(ctx, id, func(record *Record) (*Record, error) {
		record.Revoked = cmp.Or(record.Revoked, timeText(time.Now()))
		return nil, nil
	})
}

// Edit has the fields of a key to change. Those that are nil stay, and "" clears one.
type Edit struct {
	Plan    *Text `json:"plan,omitempty"`
	Name    *Text `json:"name,omitempty"`
	Limits  *Text `json:"limits,omitempty"`
	Rules   *Text `json:"rules,omitempty"`
	Cap     *Text `json:"cap,omitempty"`
	Allow   *Text `json:"allow,omitempty"`
	Renews  *Text `json:"renews,omitempty"`
	Expires *Text `json:"expires,omitempty"`
}

// set changes a field, unless the new value is nil.
func (t *Text) set(value *Text) {
	if value != nil {
		*t = *value
	}
}

// Edit changes a key, also one that has expired. Its usage stays.
func (m *Manager) Edit(ctx context.Context, id string, edit Edit) (Change[Record], error) {
	return m.changeKey(ctx, id, func(record *Record) (*Record, error) {
		switch {
		case edit == Edit{}:
			return nil, invalid.Errorf("name a field to change")
		case record.Revoked != "":
			return nil, invalid.Errorf("this key is revoked")
		case record.Successor != "" && edit.Expires != nil:
			return nil, invalid.Errorf("this key was rotated, and ends with its grace; its successor is %s", record.Successor)
		}
		record.Plan.set(edit.Plan)
		record.Name.set(edit.Name)
		record.Limits.set(edit.Limits)
		record.Rules.set(edit.Rules)
		record.Cap.set(edit.Cap)
		record.Allow.set(edit.Allow)
		record.Renews.set(edit.Renews)
		record.Expires.set(edit.Expires)
		rules := allowUnknownRules
		if edit.Rules != nil {
			rules = refuseUnknownRules
		}
		err := m.check(record, rules)
		if err != nil {
			return nil, err
		}
		return nil, m.checkNewOfKey(ctx, record, parsed.Overrides{Limits: edit.Limits.text(), Rules: edit.Rules.text(), Cap: edit.Cap.text()})
	})
}
