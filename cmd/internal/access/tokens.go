package access

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/internal/invalid"
)

// Prefix starts every named token, so that scanners can spot one.
const Prefix = "pgt_"

// maxTokens bounds the active tokens, as every replica polls all of them.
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

func tokenOf(row books.Token) Token {
	return Token{Holder: Holder{Name: row.Name, Role: Role(row.Role)}, SHA256: row.SHA256, Created: row.Created, Revoked: row.Revoked}
}

// Tokens knows the root token and the named ones. It is safe for concurrent use.
type Tokens struct {
	rootDigest string
	books      *books.Books
	// earlyReads bounds the reads for tokens that are not known, which anyone can send.
	earlyReads *rate.Limiter

	// turn keeps an older read from replacing a newer one.
	turn sync.Mutex
	last atomic.Pointer[reading]
}

// reading has the active tokens as they were last read, and the error of any failed read since.
type reading struct {
	active []books.Token
	err    error
}

func (r *reading) find(digest string) (Holder, bool) {
	for _, row := range r.active {
		if row.SHA256 == digest {
			return tokenOf(row).Holder, true
		}
	}
	return Holder{}, false
}

// NewTokens returns the tokens of some books, and needs Watch. Without books that last, there is only the root token.
func NewTokens(root string, b *books.Books) *Tokens {
	t := &Tokens{rootDigest: digestOf(root), books: b, earlyReads: rate.NewLimiter(5, 20)}
	t.last.Store(new(reading))
	return t
}

func digestOf(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}

// ErrUnknown says that a token is missing, wrong or revoked.
var ErrUnknown = errors.New("the admin token is missing, wrong or revoked")

// Identify returns the holder of a token. It fails with ErrUnknown, or with the
// error of the books if this replica does not know the token and cannot ask them. It
// compares digests, so its timing says nothing of how close a guess was.
func (t *Tokens) Identify(ctx context.Context, secret string) (Holder, error) {
	digest := digestOf(secret)
	if secret != "" && subtle.ConstantTimeCompare([]byte(digest), []byte(t.rootDigest)) == 1 {
		return Holder{Name: RootName, Role: Admin}, nil
	}
	if t.books.CheckLasting() != nil || !strings.HasPrefix(secret, Prefix) {
		return Holder{}, ErrUnknown
	}
	last := t.last.Load()
	holder, found := last.find(digest)
	// Another replica may have made it since the last poll.
	if !found && last.err == nil && t.earlyReads.Allow() {
		last = t.refresh(context.WithoutCancel(ctx))
		holder, found = last.find(digest)
	}
	if !found {
		return Holder{}, cmp.Or(last.err, ErrUnknown)
	}
	return holder, nil
}

// readTimeout bounds one read of the tokens.
const readTimeout = 2 * time.Second

// refresh reads the active tokens.
func (t *Tokens) refresh(ctx context.Context) *reading {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	t.turn.Lock()
	defer t.turn.Unlock()
	active, err := t.books.ActiveTokens(ctx)
	if err != nil {
		active = t.last.Load().active
	}
	result := &reading{active: active, err: err}
	t.last.Store(result)
	return result
}

// change saves the token that edit returns. This replica has applied that when it returns.
func (t *Tokens) change(ctx context.Context, edit func(active []books.Token) (books.Token, error)) error {
	err := t.books.ChangeTokens(ctx, edit)
	if err == nil {
		t.refresh(context.WithoutCancel(ctx))
	}
	return err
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
	secret = Prefix + strings.ToLower(rand.Text())
	row := books.Token{Name: holder.Name, Role: string(holder.Role), SHA256: digestOf(secret), Created: now()}
	err = t.change(ctx, func(active []books.Token) (books.Token, error) {
		if indexOf(active, holder.Name) >= 0 {
			return row, invalid.Errorf("a token named %q exists; revoke it first, or take another name", holder.Name)
		}
		if len(active) >= maxTokens {
			return row, invalid.Errorf("there are %d active tokens, which is the most", maxTokens)
		}
		return row, nil
	})
	return secret, tokenOf(row), err
}

// Revoke ends the token with a name, on every replica within a second.
func (t *Tokens) Revoke(ctx context.Context, name string) (revoked Token, err error) {
	if strings.EqualFold(name, RootName) {
		return revoked, invalid.Errorf("%s is the server's PLANGATE_ADMIN_TOKEN; to end it, restart each replica with another", RootName)
	}
	err = t.change(ctx, func(active []books.Token) (books.Token, error) {
		i := indexOf(active, strings.TrimSpace(name))
		if i < 0 {
			return books.Token{}, ErrNotFound
		}
		active[i].Revoked = now()
		revoked = tokenOf(active[i])
		return active[i], nil
	})
	return revoked, err
}

// List returns the named tokens, oldest first.
func (t *Tokens) List(ctx context.Context) (tokens []Token, err error) {
	if t.books == nil {
		return nil, nil
	}
	rows, err := t.books.Tokens(ctx)
	for _, row := range rows {
		tokens = append(tokens, tokenOf(row))
	}
	return tokens, err
}

// pollEvery lets a revocation reach every replica within a second.
const pollEvery = 400 * time.Millisecond

// Watch applies other replicas' changes until ctx ends. While the books fail, the
// tokens stay as they were last read.
func (t *Tokens) Watch(ctx context.Context) {
	if t.books.CheckLasting() != nil {
		<-ctx.Done()
		return
	}
	for {
		t.refresh(ctx)
		select {
		case <-ctx.Done():
			return
		case <-time.After(pollEvery):
		}
	}
}

func indexOf(tokens []books.Token, name string) int {
	return slices.IndexFunc(tokens, func(token books.Token) bool { return strings.EqualFold(token.Name, name) })
}

func now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }
