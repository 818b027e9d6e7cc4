package admin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/plangate/plangate/cmd/internal/access"
	"github.com/plangate/plangate/cmd/internal/audit"
	"github.com/plangate/plangate/gate/operator"
	"github.com/plangate/plangate/keys"
)

// holderKey finds the access.Holder in a request's context.
type holderKey struct{}

func holderOf(r *http.Request) access.Holder {
	holder, _ := r.Context().Value(holderKey{}).(access.Holder)
	return holder
}

// authenticate returns the request with the holder of its bearer token. If the token is not known, it answers.
func (a *API) authenticate(w http.ResponseWriter, r *http.Request) (identified *http.Request, isKnown bool) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "bearer") {
		token = ""
	}
	holder, err := a.tokens.Identify(r.Context(), token)
	if errors.Is(err, access.ErrUnknown) {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	if err != nil {
		writeError(w, err)
		return r, false
	}
	return r.WithContext(context.WithValue(r.Context(), holderKey{}, holder)), true
}

// forbidden says that a token's role does not allow a call.
type forbidden struct{ error }

func checkRole(r *http.Request, needed access.Role, what string) error {
	holder := holderOf(r)
	if holder.Role.Includes(needed) {
		return nil
	}
	return forbidden{fmt.Errorf("%s needs the role %s, and the token %q has the role %s", what, needed, holder.Name, holder.Role)}
}

// isAdmin reports whether a request's token may change what stands for money.
func isAdmin(r *http.Request) bool { return holderOf(r).Role.Includes(access.Admin) }

// explainPaid turns a refusal to change a paid limit into one that names the role. Other errors stay as they are.
func explainPaid(r *http.Request, err error) error {
	if errors.As(err, new(keys.PaidError)) {
		return checkRole(r, access.Admin, err.Error()+", so changing it")
	}
	return err
}

// requireRole guards a handler whose requests have been authenticated. otherRole may be "".
func requireRole(next http.Handler, role, otherRole access.Role) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		hasOtherRole := otherRole != "" && holderOf(r).Role == otherRole
		err := checkRole(r, role, "this call")
		if err != nil && !hasOtherRole {
			writeError(w, err)
			return
		}
		next.ServeHTTP(w, r)
	}
}

// Guard lets a request reach a handler outside the API only with a token that has a role.
func (a *API) Guard(role access.Role, next http.Handler) http.Handler {
	guarded := requireRole(next, role, "")
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r, isKnown := a.authenticate(w, r)
		if isKnown {
			guarded(w, r)
		}
	})
}

func (a *API) whoami(r *http.Request, _ struct{}) (access.Holder, error) { return holderOf(r), nil }

// Token is a named token without its digest.
type Token struct {
	access.Token
	Secret string `json:"token,omitempty" doc:"The token itself, only in the answer that made it."`
}

func tokenOf(stored access.Token) Token {
	stored.SHA256 = ""
	return Token{Token: stored}
}

func (a *API) listTokens(r *http.Request, _ struct{}) (operator.Page[Token], error) {
	stored, err := a.tokens.List(r.Context())
	var tokens []Token
	for _, token := range stored {
		tokens = append(tokens, tokenOf(token))
	}
	return newPage(tokens, ""), err
}

func (a *API) createToken(r *http.Request, holder access.Holder) (Token, error) {
	secret, stored, err := a.tokens.Create(r.Context(), holder)
	if err != nil {
		return Token{}, err
	}
	token := tokenOf(stored)
	a.record(r, audit.Entry{Action: "create token", New: audit.Value(token)})
	token.Secret = secret
	return token, nil
}

// TokenName names a token.
type TokenName struct {
	Name string `json:"name"`
}

func (a *API) revokeToken(r *http.Request, given TokenName) (Token, error) {
	stored, err := a.tokens.Revoke(r.Context(), given.Name)
	if err != nil {
		return Token{}, err
	}
	token := tokenOf(stored)
	before := tokenOf(access.Token{Holder: stored.Holder, Created: stored.Created})
	a.record(r, audit.Entry{Action: "revoke token", Old: audit.Value(before), New: audit.Value(token)})
	return token, nil
}
