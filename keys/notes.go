package keys

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"
	"time"
)

// A lookup's answers are shared as notes in the vault. They are only a cache, so
// failing to read or write one fails no request.
//
// Forgetting cannot list the notes of an account, or all of them. So it writes a
// random stamp for what it forgets, and a key's note counts only if it carries
// every stamp that covers it. Lookups never write stamps, so they cannot undo one.
const (
	globalStamp = "stamp"
	// latestStamp changes before any other does.
	latestStamp = "stamp:latest"
)

func stampOf(note string) string { return "stamp:" + note }

func keyNote(id string) string { return "key:" + id }

// accountNote has no braces, which Redis would read as a hash tag.
func accountNote(account string) string { return "account:" + hex.EncodeToString([]byte(account)) }

type note struct {
	Answer
	SHA256 string    `json:"sha256,omitempty"`
	Asked  time.Time `json:"asked,omitzero"`
	Stamps string    `json:"stamp,omitempty"`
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
	_ = d.options.Vault.SetNote(ctx, d.policy.Namespace, name, string(text), d.answerLife())
}

// restamp voids the notes that a stamp covers, and outlives them.
func (d *Directory) restamp(ctx context.Context, name string) error {
	for _, name := range []string{latestStamp, name} {
		if err := d.options.Vault.SetNote(ctx, d.policy.Namespace, name, rand.Text(), d.answerLife()+time.Minute); err != nil {
			return err
		}
	}
	return nil
}

// stampsOf returns the stamps that cover an entry. Those not in force are "".
func (d *Directory) stampsOf(ctx context.Context, e *entry) (stamps []string, err error) {
	for _, name := range []string{globalStamp, stampOf(accountNote(e.account())), stampOf(keyNote(e.id))} {
		stamp, err := d.options.Vault.Note(ctx, d.policy.Namespace, name)
		if err != nil {
			return nil, err
		}
		stamps = append(stamps, stamp)
	}
	return stamps, nil
}

// readLatestStamp reports false if there is no vault to read it from.
func (d *Directory) readLatestStamp(ctx context.Context) (stamp string, ok bool) {
	if d.options.Vault == nil {
		return "", false
	}
	stamp, err := d.options.Vault.Note(ctx, d.policy.Namespace, latestStamp)
	return stamp, err == nil
}

// sharedAnswer is nil if the vault has none that counts.
func (f *fetch) sharedAnswer(ctx context.Context) *entry {
	if f.options.Vault == nil {
		return nil
	}
	n, err := f.readNote(ctx, keyNote(f.id))
	if err != nil || n.SHA256 != hex.EncodeToString(f.digest[:]) {
		return nil
	}
	e := newEntry(f.id, n.Answer)
	stamps, err := f.stampsOf(ctx, e)
	if err != nil {
		return nil
	}
	e.forgotten = slices.ContainsFunc(stamps, func(stamp string) bool { return !strings.Contains(n.Stamps, stamp) })
	// Another replica's clock may be ahead of ours.
	if e.asked = n.Asked; e.asked.After(f.clock()) {
		e.asked = f.clock()
	}
	return e
}

// unshare deletes the key's answer from the vault.
func (f *fetch) unshare(ctx context.Context) {
	if f.options.Vault != nil {
		_ = f.options.Vault.SetNote(ctx, f.policy.Namespace, keyNote(f.id), "", 0)
	}
}

// share writes an answer to the vault. latest is the stamp from before the
// question: if it has changed since, the answer may be the one that was forgotten.
func (f *fetch) share(ctx context.Context, e *entry, latest string) {
	stamps, err := f.stampsOf(ctx, e)
	if now, ok := f.readLatestStamp(ctx); err == nil && ok && now == latest {
		f.writeNote(ctx, keyNote(f.id), note{Answer: e.Answer, SHA256: hex.EncodeToString(f.digest[:]), Asked: e.asked, Stamps: strings.Join(stamps, "")})
	}
}

// noteAccount keeps an account's latest answer, for its usage.
func (d *Directory) noteAccount(ctx context.Context, account string, answer Answer) {
	if d.accounts.Set(account, answer); d.options.Vault != nil {
		d.writeNote(ctx, accountNote(account), note{Answer: answer})
	}
}

func (e *entry) account() string { return cmp.Or(string(e.Account), "key:"+e.id) }
