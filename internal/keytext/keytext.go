// Package keytext says what text can be an API key, or the name of an account.
package keytext

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// maxAccount is the longest account name, in bytes. It is sent in a header and a Redis key.
	maxAccount = 200
	// maxKey is the longest API key, in bytes.
	maxKey = 1024
)

// ErrMalformed says what IsWellFormed wants.
var ErrMalformed = fmt.Errorf("a key is up to %d characters of printable ASCII, with no spaces or commas", maxKey)

// IsWellFormed reports whether some text could be an API key.
func IsWellFormed(key string) bool {
	isForbidden := func(r rune) bool { return r <= ' ' || r > '~' || r == ',' }
	return key != "" && len(key) <= maxKey && !strings.ContainsFunc(key, isForbidden)
}

// CheckAccount says why some text cannot name an account, or returns nil.
func CheckAccount(account string) error {
	if len(account) > maxAccount || !utf8.ValidString(account) || strings.ContainsFunc(account, unicode.IsControl) {
		return fmt.Errorf("an account is UTF-8 text of at most %d bytes, with no control characters", maxAccount)
	}
	return nil
}
