package keys

import (
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"errors"
	"strings"
	"time"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/internal/keytext"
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
	case strings.ContainsRune(string(r.Plan+r.Limits+r.Rules+r.Cap+r.Allow), 0):
		return errors.New("a field has a NUL character")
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

// Row returns the record as the books keep it.
func (r *Record) Row() books.Key {
	return books.Key{
		ID: r.ID, SHA256: r.SHA256, Name: string(r.Name), Account: string(r.Account), Plan: string(r.Plan),
		Limits: string(r.Limits), Rules: string(r.Rules), Cap: string(r.Cap), Allow: string(r.Allow), Renews: string(r.Renews),
		Created: r.Created.column().Int64, Expires: r.Expires.column(), Revoked: r.Revoked.column(),
		Successor: string(r.Successor), Lineage: string(r.Lineage),
	}
}

func recordOf(row books.Key) *Record {
	return &Record{
		ID: row.ID, SHA256: row.SHA256, Name: Text(row.Name),
		Answer: Answer{
			Account: Text(row.Account), Plan: Text(row.Plan), Limits: Text(row.Limits), Rules: Text(row.Rules),
			Cap: Text(row.Cap), Allow: Text(row.Allow), Renews: Text(row.Renews), Expires: columnText(row.Expires),
		},
		Created: timeText(time.UnixMilli(row.Created)), Revoked: columnText(row.Revoked),
		Successor: Text(row.Successor), Lineage: Text(row.Lineage),
	}
}

// column returns a time that has been checked, as a column has it.
func (t Text) column() sql.NullInt64 {
	if t == "" {
		return sql.NullInt64{}
	}
	at, _ := t.time("")
	return sql.NullInt64{Int64: at.UnixMilli(), Valid: true}
}

func columnText(column sql.NullInt64) Text {
	if !column.Valid {
		return ""
	}
	return timeText(time.UnixMilli(column.Int64))
}

func factsOf(row books.Key) keyFacts {
	record := recordOf(row)
	record.Ended = row.Revoked.Valid
	key, _ := record.facts(row.ID) // It was checked before it was stored.
	key.name = row.Name
	key.lineage = row.Lineage
	return key
}

func managedKeyOf(row books.Key) managedKey {
	key := managedKey{entry: &entry{key: pack(factsOf(row))}}
	sum, _ := hex.DecodeString(row.SHA256) // It was checked before it was stored.
	copy(key.sum[:], sum)
	return key
}
