package access

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/plangate/plangate/internal/invalid"
	"github.com/plangate/plangate/store"
)

// Prefix starts every named token, so that scanners can spot one.
const Prefix = "pgt_"

// maxTokens bounds the named tokens, as every replica reads all of them. Revoked
// ones make room for new ones, oldest first.
const maxTokens = 500

// ErrNotFound says that no token in force has a name.
var ErrNotFound = errors.New("there is no active token with this name")

// Token is what is stored of a named token.
type Token struct {
	Holder
	// SHA256 is the token's digest, in hexadecimal.
	SHA256  string    `json:"sha256,omitempty"`
	Created time.Time `json:"created"`
	Revoked time.Time `json:"revoked,omitzero"`
}

func (t Token) isActive() bool { return t.Revoked.IsZero() }

// Tokens knows the root token and the named ones. It is safe for concurrent use.
type Tokens struct {
	rootDigest    string
	assumeDurable bool
	list          sharedList
	// earlyReads bounds the reads for tokens that are not known, which anyone can send.
	earlyReads *rate.Limiter
}

// NewTokens returns the tokens of a namespace. Without a vault there is only the
// root token. With one, run Watch too.
func NewTokens(root string, vault store.Vault, namespace string, assumeDurable bool) *Tokens {
	return &Tokens{
		rootDigest:    digestOf(root),
		assumeDurable: assumeDurable,
		list:          sharedList{vault: vault, namespace: namespace},
		earlyReads:    rate.NewLimiter(5, 20),
	}
}

func digestOf(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}

// ErrUnknown says that a token is missing, wrong or revoked.
var ErrUnknown = errors.New("the admin token is missing, wrong or revoked")

// Identify returns the holder of a token. It fails with ErrUnknown, or with the
// store's error if this replica has not yet been able to read the tokens. It
// compares digests, so its timing says nothing of how close a guess was.
func (t *Tokens) Identify(ctx context.Context, secret string) (Holder, error) {
	digest := digestOf(secret)
	if secret != "" && subtle.ConstantTimeCompare([]byte(digest), []byte(t.rootDigest)) == 1 {
		return Holder{Name: RootName, Role: Admin}, nil
	}
	if t.list.vault == nil || !strings.HasPrefix(secret, Prefix) {
		return Holder{}, ErrUnknown
	}
	token, found := t.list.find(digest)
	// Another replica may have made it since the last poll.
	if !found && t.earlyReads.Allow() {
		_, err := t.list.refresh(ctx)
		if err != nil {
			return Holder{}, err
		}
		token, found = t.list.find(digest)
	}
	if !found || !token.isActive() {
		return Holder{}, ErrUnknown
	}
	return token.Holder, nil
}

var wellFormedName = regexp.MustCompile(`^[\pL\pN][\pL\pN ._@+-]{0,63}$`)

// Create makes a token and returns it. Only its digest is stored.
func (t *Tokens) Create(ctx context.Context, holder Holder) (secret string, token Token, err error) {
	holder.Name = strings.TrimSpace(holder.Name)
	holder.Role = Role(strings.ToLower(strings.TrimSpace(string(holder.Role))))
	switch {
	case !wellFormedName.MatchString(holder.Name):
		return "", token, invalid.Errorf("a token's name has up to 64 letters, digits, spaces and ._@+- and starts with a letter or digit")
	case strings.EqualFold(holder.Name, RootName):
		return "", token, invalid.Errorf("%s is the name of the token that the server was started with", RootName)
	case !holder.Role.isValid():
		return "", token, invalid.Errorf("a role is read, support, billing, check or admin")
	}
	err = store.RequireDurable(ctx, t.list.vault, t.assumeDurable)
	if err != nil {
		return "", token, err
	}
	secret = Prefix + strings.ToLower(rand.Text())
	token = Token{Holder: holder, SHA256: digestOf(secret), Created: now()}
	err = t.list.change(ctx, func(tokens []Token) ([]Token, error) {
		if indexOfActive(tokens, holder.Name) >= 0 {
			return nil, invalid.Errorf("a token named %q exists; revoke it first, or take another name", holder.Name)
		}
		tokens = dropRevoked(append(tokens, token))
		if len(tokens) > maxTokens {
			return nil, invalid.Errorf("there are %d active tokens, which is the most", maxTokens)
		}
		return tokens, nil
	})
	return secret, token, err
}

// dropRevoked removes the oldest revoked tokens from a list that has more than maxTokens.
func dropRevoked(tokens []Token) []Token {
	excess := len(tokens) - maxTokens
	return slices.DeleteFunc(tokens, func(token Token) bool {
		if excess <= 0 || token.isActive() {
			return false
		}
		excess--
		return true
	})
}

// Revoke ends the token with a name, on every replica within a second.
func (t *Tokens) Revoke(ctx context.Context, name string) (revoked Token, err error) {
	if strings.EqualFold(name, RootName) {
		return revoked, invalid.Errorf("%s is the server's PLANGATE_ADMIN_TOKEN; to end it, restart each replica with another", RootName)
	}
	err = t.list.change(ctx, func(tokens []Token) ([]Token, error) {
		i := indexOfActive(tokens, strings.TrimSpace(name))
		if i < 0 {
			return nil, ErrNotFound
		}
		tokens[i].Revoked = now()
		revoked = tokens[i]
		return tokens, nil
	})
	return revoked, err
}

// List returns the named tokens, oldest first.
func (t *Tokens) List(ctx context.Context) ([]Token, error) {
	if t.list.vault == nil {
		return nil, nil
	}
	_, err := t.list.refresh(ctx)
	return t.list.known(), err
}

// pollEvery lets a revocation reach every replica within a second.
const pollEvery = 400 * time.Millisecond

// Watch applies other replicas' changes until ctx ends. It calls restored each
// time that it has written back what the vault had lost. While the vault fails,
// the tokens stay as they were last read.
func (t *Tokens) Watch(ctx context.Context, restored func()) {
	for t.list.vault != nil {
		// The decisions and the keys report a store that fails.
		if t.list.poll(ctx) {
			restored()
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pollEvery):
		}
	}
}

func indexOfActive(tokens []Token, name string) int {
	return slices.IndexFunc(tokens, func(token Token) bool { return token.isActive() && strings.EqualFold(token.Name, name) })
}

func now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }
