package keys

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"time"
)

// A lookup's answers are shared as notes in the vault. They are only a cache, so
// failing to read or write one fails no request.
//
// Forgetting cannot list the notes of an account, or all of them. So each key's
// note is stamped with its account's stamp and the global one, and counts only
// while neither has changed.
const globalStamp = "stamp"

func keyNote(id string) string { return "key:" + id }

// accountNote has no braces, which Redis would read as a hash tag.
func accountNote(account string) string { return "account:" + hex.EncodeToString([]byte(account)) }

type note struct {
	Answer
	SHA256 string    `json:"sha256,omitempty"`
	Asked  time.Time `json:"asked,omitzero"`
	Stamp  string    `json:"stamp"`
}

func (d *Directory) readNote(ctx context.Context, name string) (n note, err error) {
	text, err := d.options.Vault.Note(ctx, d.policy.Namespace, name)
	if text != "" {
		err = json.Unmarshal([]byte(text), &n)
	}
	return n, err
}

func (d *Directory) writeNote(ctx context.Context, name string, n note) {
	text, _ := json.Marshal(n) // Strings and times always marshal.
	_ = d.options.Vault.SetNote(ctx, d.policy.Namespace, name, string(text), d.policy.Lookup.Cache+d.policy.Lookup.Stale)
}

// sharedAnswer is nil if the vault has none that counts.
func (f *fetch) sharedAnswer(ctx context.Context) *entry {
	if f.options.Vault == nil {
		return nil
	}
	// A slow vault must leave time for the source.
	ctx, cancel := context.WithTimeout(ctx, Timeout/3)
	defer cancel()
	n, err := f.readNote(ctx, keyNote(f.id))
	if err != nil || n.SHA256 != hex.EncodeToString(f.digest[:]) {
		return nil
	}
	e := newEntry(f.id, n.Answer)
	account, accountErr := f.readNote(ctx, accountNote(e.account()))
	global, globalErr := f.options.Vault.Note(ctx, f.policy.Namespace, globalStamp)
	if accountErr != nil || globalErr != nil {
		return nil
	}
	// Another replica's clock may be ahead of ours.
	if e.asked, e.forgotten = n.Asked, n.Stamp != account.Stamp+global; e.asked.After(f.clock()) {
		e.asked = f.clock()
	}
	return e
}

// share writes an answer to the vault, or for nil deletes the key's.
func (f *fetch) share(ctx context.Context, e *entry) {
	if e == nil {
		if f.options.Vault != nil {
			_ = f.options.Vault.SetNote(ctx, f.policy.Namespace, keyNote(f.id), "", 0)
		}
		return
	}
	stamp, shared := f.noteAccount(ctx, e.account(), e.Answer)
	if !shared {
		return
	}
	if global, err := f.options.Vault.Note(ctx, f.policy.Namespace, globalStamp); err == nil {
		f.writeNote(ctx, keyNote(f.id), note{Answer: e.Answer, SHA256: hex.EncodeToString(f.digest[:]), Asked: e.asked, Stamp: stamp + global})
	}
}

// noteAccount keeps an account's latest answer, for its usage, and returns its stamp.
func (d *Directory) noteAccount(ctx context.Context, account string, answer Answer) (stamp string, shared bool) {
	if d.accounts.Set(account, answer); d.options.Vault == nil {
		return "", false
	}
	n, err := d.readNote(ctx, accountNote(account))
	if err != nil {
		return "", false
	}
	n.Answer, n.Stamp = answer, cmp.Or(n.Stamp, rand.Text())
	d.writeNote(ctx, accountNote(account), n)
	return n.Stamp, true
}

func (e *entry) account() string { return cmp.Or(string(e.Account), "key:"+e.id) }
