package keys

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"time"
)

// Replicas share the source's answers as notes on the board. Notes are only a
// cache, so failing to read or write one fails no request.

// noteTimeout leaves time for the source when the store is slow.
const noteTimeout = findTimeout / 4

// answerNote is the source's answer for one key.
type answerNote struct {
	Answer Answer    `json:"answer"`
	Ended  bool      `json:"ended,omitempty"`
	Asked  time.Time `json:"asked"`
	// Seal names the key and the source.
	Seal string `json:"seal"`
	// Cursor is where the forgetLog stood before the source was asked.
	Cursor string `json:"cursor,omitempty"`
}

func answerNoteName(id string) string { return "answer:" + id }

// sharedAnswer returns nil if the board has no answer for the key. Where the
// question has the key itself, the answer must be that of this source.
func (d *Directory) sharedAnswer(ctx context.Context, q question) *entry {
	ctx, cancel := context.WithTimeout(ctx, noteTimeout)
	defer cancel()
	note, err := readNote[answerNote](ctx, d, answerNoteName(q.id))
	if err != nil || note.Seal == "" || q.key != "" && note.Seal != d.source.seal(q.key) {
		return nil
	}
	// Another replica's clock may be ahead of ours.
	if now := d.clock(); note.Asked.After(now) {
		note.Asked = now
	}
	note.Answer.Ended = note.Ended
	shared, err := d.readAnswer(&note.Answer, q.id, q.epoch, note.Asked)
	if err != nil || d.forgotten.afterCursor(ctx, note.Cursor, &shared.key) {
		return nil
	}
	return shared
}

func (d *Directory) shareAnswer(ctx context.Context, q question, answer Answer, asked time.Time) {
	writeNote(ctx, d, answerNoteName(q.id), &answerNote{
		Answer: answer, Ended: answer.Ended, Asked: asked, Seal: d.source.seal(q.key), Cursor: q.cursor,
	})
}

func (d *Directory) unshareAnswer(ctx context.Context, q question) {
	writeNote[answerNote](ctx, d, answerNoteName(q.id), nil)
}

// Where a key comes from, as KnownKey.Source names it.
const (
	fromPolicy = "static"
	fromBooks  = "managed"
	fromLookup = "lookup"
	fromToken  = "token"
)

// accountNote is the latest answer or token of an account. It tells an operator
// the plan of an account whose keys plangate cannot list.
type accountNote struct {
	Answer
	// From is fromLookup or fromToken. A note in format 1 has neither.
	From string `json:"from,omitempty"`
	ID   string `json:"id,omitempty"`
}

// accountNoteName has no braces, which Redis would read as a hash tag.
func accountNoteName(account string) string { return "account:" + hex.EncodeToString([]byte(account)) }

func (d *Directory) noteAccount(ctx context.Context, account string, note accountNote) {
	writeNote(ctx, d, accountNoteName(account), &note)
}

// notedAccount returns a note with no plan if there is none, or if the policy
// no longer has the kind of source that gave it.
func (d *Directory) notedAccount(ctx context.Context, account string) (accountNote, error) {
	note, err := readNote[accountNote](ctx, d, accountNoteName(account))
	if err != nil {
		return accountNote{}, err
	}
	if note.From != fromToken && d.source != nil || note.From != fromLookup && d.policy.JWT != nil {
		return note, nil
	}
	return accountNote{}, nil
}

// readNote returns the zero note if there is none.
func readNote[Note answerNote | accountNote](ctx context.Context, d *Directory, name string) (note Note, err error) {
	text, err := d.options.Board.Note(ctx, d.policy.Namespace, name)
	if err != nil || text == "" {
		return note, err
	}
	err = json.Unmarshal([]byte(text), &note)
	return note, err
}

// writeNote keeps a note for as long as an answer is used. A nil note deletes it.
func writeNote[Note answerNote | accountNote](ctx context.Context, d *Directory, name string, note *Note) {
	var text []byte
	if note != nil {
		text, _ = json.Marshal(note) // Strings and times always marshal.
	}
	ctx, cancel := context.WithTimeout(ctx, noteTimeout)
	defer cancel()
	_ = d.options.Board.SetNote(ctx, d.policy.Namespace, name, string(text), d.answerLife())
}
