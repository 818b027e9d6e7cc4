package books

import (
	"context"
	"database/sql"
	"time"
)

// Token is a named admin token.
type Token struct {
	Name, Role string
	// SHA256 is the token's digest, in hexadecimal.
	SHA256 string
	// Revoked is zero for a token in force.
	Created, Revoked time.Time
}

const tokensLock = "tokens"

func listTokens(s session, condition string) ([]Token, error) {
	return list(s,
		func(t *Token) []any {
			return []any{&t.Name, &t.Role, &t.SHA256, timeColumn{&t.Created}, timeColumn{&t.Revoked}}
		},
		`SELECT name, role, sha256, created, revoked FROM tokens WHERE namespace = $1`+condition+` ORDER BY created, sha256`)
}

const inForce = ` AND revoked IS NULL`

// Tokens lists all tokens, oldest first.
func (b *Books) Tokens(ctx context.Context) ([]Token, error) { return listTokens(b.session(ctx), "") }

// ActiveTokens lists the tokens that are not revoked, oldest first.
func (b *Books) ActiveTokens(ctx context.Context) ([]Token, error) {
	return listTokens(b.promptSession(ctx), inForce)
}

// ChangeTokens saves the token that change returns. Change is given the active
// tokens, and no other change comes between. It must not use the books.
func (b *Books) ChangeTokens(ctx context.Context, change func(active []Token) (Token, error)) error {
	err := b.CheckLasting()
	if err != nil {
		return err
	}
	return b.transact(ctx, tokensLock, func(s session) error {
		active, err := listTokens(s, inForce)
		if err != nil {
			return err
		}
		token, err := change(active)
		if err != nil {
			return err
		}
		return writeTokens(s, []Token{token})
	})
}

// AddTokens adds tokens. Of one that the books have, it takes only a revocation, so it is safe to repeat.
func (b *Books) AddTokens(ctx context.Context, tokens []Token) error {
	err := b.CheckLasting()
	if err != nil {
		return err
	}
	return b.transact(ctx, tokensLock, func(s session) error { return writeTokens(s, tokens) })
}

func writeTokens(s session, tokens []Token) error {
	rows := make([][]any, len(tokens))
	for i, t := range tokens {
		revoked := sql.NullInt64{Int64: t.Revoked.UnixMilli(), Valid: !t.Revoked.IsZero()}
		rows[i] = []any{t.SHA256, t.Name, t.Role, t.Created.UnixMilli(), revoked}
	}
	return s.insert(`
		INSERT INTO tokens %s
		ON CONFLICT (namespace, sha256) DO UPDATE SET revoked = COALESCE(tokens.revoked, excluded.revoked)`, rows)
}
