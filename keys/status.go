package keys

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// errUnclearStatus says that an answer may or may not end its key.
var errUnclearStatus = errors.New("it is not clear whether the key still works")

// The words of a status field, in lower case. MySQL gives a BIT column as one byte.
var (
	falseWords   = []string{"false", "f", "no", "n", "0", "\x00"}
	trueWords    = []string{"true", "t", "yes", "y", "1", "\x01"}
	endedWords   = []string{"revoked", "disabled", "suspended", "deleted", "blocked", "inactive"}
	workingWords = []string{"active", "enabled", "valid", "trialing", "ok", "success", "200"}
)

// statusReader says whether a field's value ends a key, unless it cannot tell.
type statusReader func(value string) (ended, understood bool)

// statusReaderOf returns nil for a field that says nothing of a key's status.
func statusReaderOf(field string) statusReader {
	switch strings.TrimPrefix(strings.ToLower(field), "is_") {
	case "revoked", "disabled", "suspended", "deleted", "blocked",
		"revoked_at", "disabled_at", "suspended_at", "deleted_at", "blocked_at":
		return readEnding
	case "active", "enabled", "valid":
		return oneOf(falseWords, trueWords)
	case "status":
		return oneOf(endedWords, workingWords)
	}
	return nil
}

// readEnding reads a flag, a time or a reason, any of which ends the key if it is set.
func readEnding(value string) (ended, understood bool) {
	// These are how Go and MySQL write a time that was never set.
	isUnsetTime := strings.HasPrefix(value, "0001-01-01") || strings.HasPrefix(value, "0000-00-00")
	if isUnsetTime || value == "[]" || slices.Contains(falseWords, value) {
		return false, true
	}
	isListOrObject := value[0] == '[' || value[0] == '{'
	return true, !isListOrObject
}

func oneOf(ending, working []string) statusReader {
	return func(value string) (ended, understood bool) {
		ended = slices.Contains(ending, value)
		return ended, ended || slices.Contains(working, value)
	}
}

// IsStatusField reports whether a field of a source's row or JSON, such as
// "revoked" or "active", can say that a key no longer works.
func IsStatusField(field string) bool { return statusReaderOf(field) != nil }

// ReadStatus sets Ended if a field says that the key no longer works. It fails on
// a value that it does not understand, and passes over other fields.
func (a *Answer) ReadStatus(field string, value Text) error {
	read := statusReaderOf(field)
	if read == nil || value == "" {
		return nil
	}
	ended, understood := read(strings.ToLower(string(value)))
	if !understood {
		return fmt.Errorf("%w: docs/reference/keys.md lists the values that %s may have", errUnclearStatus, field)
	}
	a.Ended = a.Ended || ended
	return nil
}
