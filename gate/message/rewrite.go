package message

import (
	"slices"
	"strings"

	"github.com/plangate/plangate/plans/parsed"
)

// Rewrite is how an admitted request must change on its way to the API.
type Rewrite struct {
	// RemoveHeaders names the headers that the API must not get. It lists none
	// that Caller.Headers sets.
	RemoveHeaders []string
	// Target replaces the path and query, unless it is "".
	Target string
}

// Rewrite lists what the API must not get of a request: headers that pose as
// plangate's own or as one of those that the policy reads, and with strip_key the key.
func (r *Request) Rewrite(id *parsed.Identity, read []string, caller Caller) Rewrite {
	var rewrite Rewrite
	for _, h := range r.Headers {
		isKey := id.StripKey && slices.Contains(id.KeyHeaders, h.Name)
		isForged := startsLikeOwnHeader(h.Name) && !caller.Sets(h.Name)
		if isKey || isForged || lookalikes(read).has(h.Name) {
			rewrite.RemoveHeaders = append(rewrite.RemoveHeaders, h.Name)
		}
	}
	if id.StripKey && id.KeyQuery != "" {
		rewrite.Target = withoutParameter(r.Target, id.KeyQuery)
	}
	return rewrite
}

// withoutParameter keeps the rest of a target byte for byte. It returns "" if
// the target has no such parameter.
func withoutParameter(target, name string) string {
	path, query, _ := strings.Cut(target, "?")
	if !strings.Contains(query, name) {
		return ""
	}
	pairs := strings.Split(query, "&")
	count := len(pairs)
	pairs = slices.DeleteFunc(pairs, func(pair string) bool {
		pairName, _, _ := strings.Cut(pair, "=")
		return pairName == name
	})
	switch len(pairs) {
	case count:
		return ""
	case 0:
		return path
	}
	return path + "?" + strings.Join(pairs, "&")
}

// lookalikes are the headers that a policy reads.
type lookalikes []string

// has reports whether a header is none of them, but some servers would take it for one.
func (l lookalikes) has(name string) bool {
	alike := slices.ContainsFunc(l, func(read string) bool { return sameButForPunctuation(name, read) })
	return alike && !slices.Contains(l, name)
}

func startsLikeOwnHeader(name string) bool {
	const prefix = parsed.OwnHeaderPrefix
	return len(name) >= len(prefix) && sameButForPunctuation(name[:len(prefix)], prefix)
}

// sameButForPunctuation compares header names as CGI, WSGI and PHP servers do.
func sameButForPunctuation(a, b string) bool {
	if len(a) != len(b) {
		return false
	}
	for i := range len(a) {
		if a[i] != b[i] && (isLetterOrDigit(a[i]) || isLetterOrDigit(b[i])) {
			return false
		}
	}
	return true
}

func isLetterOrDigit(c byte) bool { return 'a' <= c && c <= 'z' || '0' <= c && c <= '9' }
