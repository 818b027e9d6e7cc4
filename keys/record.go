package keys

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/internal/keytext"
	"github.com/plangate/plangate/store"
)

// Record is a managed key. Its JSON is the exported form.
type Record struct {
	ID string `json:"id,omitempty"`
	// SHA256 is the key's digest, in hexadecimal.
	SHA256 string `json:"sha256,omitempty"`
	Name   Text   `json:"name,omitempty"`
	Answer
	// Created and Revoked are times.
	Created Text `json:"created,omitempty"`
	Revoked Text `json:"revoked,omitempty"`
	// Successor is the ID of the key that replaced this one.
	Successor Text `json:"successor,omitempty"`
	// Lineage is the ID of the first key in a chain of rotations, unless this is that key.
	Lineage Text `json:"lineage,omitempty"`
}

// Status is "active", "expired" or "revoked".
func (r *Record) Status() string {
	expires, _ := r.Expires.time("expires") // It was checked before it was stored.
	return statusOf(r.Revoked != "", expires)
}

func (r *Record) facts() (keyFacts, error) {
	answer := r.Answer
	answer.Ended = r.Revoked != ""
	key, err := answer.facts(r.ID)
	key.lineage = string(r.Lineage)
	return key, err
}

// normalize checks the parts of a record that do not depend on the policy,
// writes its values in one way, and gives it its ID.
func (r *Record) normalize() error {
	sum, err := hex.DecodeString(r.SHA256)
	switch {
	case err != nil || len(sum) != sha256.Size:
		return errors.New("sha256 must be 64 hexadecimal digits")
	case r.Account == "":
		return errors.New("no account is given")
	case keytext.CheckAccount(string(r.Name)) != nil:
		return errors.New("a name is up to 200 bytes of text, with no tab or line break")
	case r.Successor != "" && !IsID(string(r.Successor)):
		return errors.New("a successor is a key's id")
	case r.Lineage != "" && !IsID(string(r.Lineage)):
		return errors.New("a lineage is a key's id")
	}
	r.ID = ID(digest(sum))
	r.SHA256 = hex.EncodeToString(sum)
	return errors.Join(
		keytext.CheckAccount(string(r.Account)),
		r.Created.normalizeTime("created"),
		r.Revoked.normalizeTime("revoked"),
		r.Expires.normalizeTime("expires"),
		r.Renews.normalizeDate("renews"),
	)
}

func parseRecord(id, text string) (*Record, error) {
	record := new(Record)
	err := json.Unmarshal([]byte(text), record)
	if err != nil {
		return nil, fmt.Errorf("the record of key %s is damaged: %w", id, err)
	}
	return record, nil
}

// revision is the state of an entry that a change starts from. The zero value is an absent entry.
type revision struct {
	// newest and stored are as mirror.read returns them.
	newest, stored string
}

// nextVersion returns a version's Changed that is above this revision's, whatever the clocks say.
func (r revision) nextVersion() int64 {
	return max(time.Now().UnixMicro(), versionOf(r.newest).Changed+1)
}

// replacing returns the write that stores the record in place of a revision.
func (r *Record) replacing(old revision) store.Write {
	text, _ := json.Marshal(struct { // Strings and numbers always marshal.
		*Record
		Changed int64 `json:"changed"`
	}{r, old.nextVersion()})
	return store.Write{Name: r.ID, Was: old.stored, Value: string(text)}
}

// readRecords returns the vault's records of some keys, with nil for each that is absent.
func (m *mirror) readRecords(ctx context.Context, ids []string) ([]*Record, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	texts, err := m.vault.Entries(ctx, m.namespace, ids...)
	if err != nil {
		return nil, err
	}
	records := make([]*Record, len(texts))
	for i, text := range texts {
		if text == "" {
			continue
		}
		records[i], err = parseRecord(ids[i], text)
		if err != nil {
			return nil, err
		}
	}
	return records, nil
}

// indexedPerAccount is how many of an account's keys its index lists.
const indexedPerAccount = 50

// indexedRecords returns an account's newest keys, newest first, and whether those are all of them.
func (m *mirror) indexedRecords(ctx context.Context, account string) (records []*Record, all bool, err error) {
	index, err := m.vault.Entries(ctx, m.namespace, indexEntry+account)
	if err != nil {
		return nil, false, err
	}
	ids := strings.Fields(index[0])
	records, err = m.readRecords(ctx, ids)
	records = slices.DeleteFunc(records, func(r *Record) bool { return r == nil })
	return records, len(ids) < indexedPerAccount, err
}

// indexWrites returns the writes that add records, oldest first, to their accounts' indexes.
func (m *mirror) indexWrites(ctx context.Context, records []*Record) ([]store.Write, error) {
	if len(records) == 0 {
		return nil, nil
	}
	added := map[string][]string{}
	for _, record := range slices.Backward(records) {
		name := indexEntry + string(record.Account)
		added[name] = append(added[name], record.ID)
	}
	names := slices.Collect(maps.Keys(added))
	indexes, err := m.vault.Entries(ctx, m.namespace, names...)
	if err != nil {
		return nil, err
	}
	writes := make([]store.Write, len(names))
	for i, name := range names {
		ids := added[name]
		for _, id := range strings.Fields(indexes[i]) {
			if len(ids) < indexedPerAccount && !slices.Contains(added[name], id) {
				ids = append(ids, id)
			}
		}
		ids = ids[:min(len(ids), indexedPerAccount)]
		writes[i] = store.Write{Name: name, Was: indexes[i], Value: strings.Join(ids, " ")}
	}
	return writes, nil
}
