package access

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/plangate/plangate/store"
)

// All named tokens are one entry of the vault, as a JSON list. Its name, and the
// event of a change to it, are part of the stored format.
const (
	entryName = "tokens"
	eventName = "tokens"
)

// callTimeout bounds one poll of the vault.
const callTimeout = 2 * time.Second

// sharedList is a replica's copy of the stored tokens. It only ever gains tokens
// and revocations, so a vault that goes back in time revives no token.
type sharedList struct {
	vault     store.Vault
	namespace string

	mu sync.Mutex
	// tokens is oldest first. It is replaced, and never changed in place.
	tokens []Token
	// text is that of tokens as the vault stores it.
	text string
}

func (l *sharedList) known() []Token {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.tokens
}

func (l *sharedList) find(digest string) (Token, bool) {
	for _, token := range l.known() {
		if token.SHA256 == digest {
			return token, true
		}
	}
	return Token{}, false
}

// refresh adds what the vault has to the copy, and returns the vault's text.
func (l *sharedList) refresh(ctx context.Context) (stored string, err error) {
	texts, err := l.vault.Entries(ctx, l.namespace, entryName)
	if err != nil {
		return "", err
	}
	return texts[0], l.learn(texts[0])
}

func (l *sharedList) learn(text string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if text == "" || text == l.text {
		return nil
	}
	var tokens []Token
	err := json.Unmarshal([]byte(text), &tokens)
	if err != nil {
		return fmt.Errorf("the stored tokens are damaged: %w", err)
	}
	l.tokens = dropRevoked(merge(l.tokens, tokens))
	l.text = textOf(l.tokens)
	return nil
}

// merge returns each token of two lists once, oldest first. One that either has as revoked is.
func merge(a, b []Token) []Token {
	all := slices.Concat(a, b)
	slices.SortFunc(all, func(x, y Token) int {
		return cmp.Or(x.Created.Compare(y.Created), cmp.Compare(x.SHA256, y.SHA256), y.Revoked.Compare(x.Revoked))
	})
	return slices.CompactFunc(all, func(x, y Token) bool { return x.SHA256 == y.SHA256 })
}

func textOf(tokens []Token) string {
	if len(tokens) == 0 {
		return ""
	}
	text, _ := json.Marshal(tokens) // Strings and times always marshal.
	return string(text)
}

// change stores the list that edit returns. edit gets a copy, and runs again if another change comes first.
func (l *sharedList) change(ctx context.Context, edit func([]Token) ([]Token, error)) error {
	if l.vault == nil {
		return store.ErrNoVault
	}
	for {
		stored, err := l.refresh(ctx)
		if err != nil {
			return err
		}
		tokens, err := edit(slices.Clone(l.known()))
		if err != nil {
			return err
		}
		err = l.write(ctx, stored, merge(tokens, nil))
		if !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
}

func (l *sharedList) write(ctx context.Context, was string, tokens []Token) error {
	text := textOf(tokens)
	err := l.vault.WriteEntries(ctx, l.namespace, eventName, store.Write{Name: entryName, Was: was, Value: text})
	if err != nil {
		return err
	}
	return l.learn(text)
}

// poll refreshes the copy, and writes it back if the vault lacks part of it. It reports whether it did.
func (l *sharedList) poll(ctx context.Context) (restored bool) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	stored, err := l.refresh(ctx)
	if err != nil {
		return false
	}
	l.mu.Lock()
	tokens, text := l.tokens, l.text
	l.mu.Unlock()
	// If the copy is only newer than the read, the write meets a conflict.
	return text != stored && l.write(ctx, stored, tokens) == nil
}
