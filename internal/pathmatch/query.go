package pathmatch

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
)

// maxParameters is the most parameters in a query that a rule reads. PHP, Django
// and Express stop at the same number.
const maxParameters = 1000

// ErrTooManyParameters is the error of a query that would take too long to match.
var ErrTooManyParameters = fmt.Errorf("the query has more than %d parameters", maxParameters)

// ParseQuery maps each parameter of a request target to its first two different
// values, which are enough to tell that it is ambiguous. The only error is
// ErrTooManyParameters.
func ParseQuery(target string) (map[string][]string, error) {
	_, text, _ := strings.Cut(target, "?")
	query := map[string][]string{}
	count := 0
	for pair := range strings.SplitSeq(text, "&") {
		name, value, _ := strings.Cut(pair, "=")
		if name == "" {
			continue
		}
		count++
		if count > maxParameters {
			return nil, ErrTooManyParameters
		}
		name = unescapeQuery(name)
		value = unescapeQuery(value)
		if values := query[name]; len(values) < 2 && !slices.Contains(values, value) {
			query[name] = append(values, value)
		}
	}
	return query, nil
}

func unescapeQuery(text string) string { return Unescape(strings.ReplaceAll(text, "+", " ")) }

// Unescape decodes each valid %XX and keeps the rest, as lenient servers do.
// net/url refuses the whole text instead, which would let one stray "%" hide it.
func Unescape(text string) string { return unescape(text, "") }

// unescape leaves the bytes in keep escaped.
func unescape(text, keep string) string {
	if !strings.Contains(text, "%") {
		return text
	}
	out := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == '%' && i+2 < len(text) {
			var decoded [1]byte
			_, err := hex.Decode(decoded[:], []byte{text[i+1], text[i+2]})
			if err == nil && strings.IndexByte(keep, decoded[0]) < 0 {
				c = decoded[0]
				i += 2
			}
		}
		out = append(out, c)
	}
	return string(out)
}
