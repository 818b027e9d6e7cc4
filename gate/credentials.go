package gate

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/plangate/plangate/gate/message"
	"github.com/plangate/plangate/internal/pathmatch"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/plans/parsed"
)

const authorization = "authorization"

// credentials are what a request offers as proof of who sent it.
type credentials struct {
	// key is the API key, or "".
	key string
	// password is that of Basic authorization whose user name is key. APIs differ
	// in which of the two holds the key.
	password string
	// hasToken says that the request has a JWT, and the policy takes those.
	hasToken bool
	// conflicting says that the request has two different keys, of which the API
	// might believe either.
	conflicting bool
}

func readCredentials(r *Request, policy *plans.Policy) credentials {
	id := &policy.Identity
	takesTokens := policy.JWT != nil
	var found credentials
	found.addHeader(id.KeyHeaders[0], r.Key, takesTokens)
	for _, h := range r.Headers {
		if slices.Contains(id.KeyHeaders, h.Name) {
			found.addHeader(h.Name, h.Value, takesTokens)
		}
	}
	if id.KeyQuery != "" {
		// The name must be as written, since that is what strip_key removes. A
		// "+" stays, since a key has no spaces.
		for name, value := range r.QueryPairs {
			if name == id.KeyQuery {
				found.add(pathmatch.Unescape(value), "", takesTokens)
			}
		}
	}
	found.hasToken = takesTokens && hasToken(r, policy.JWT)
	return found
}

func (c *credentials) addHeader(name, value string, takesTokens bool) {
	// Proxies join repeated lines with commas.
	for item := range strings.SplitSeq(value, ",") {
		key, password := strings.TrimSpace(item), ""
		if name == authorization {
			key, password = parseAuthorization(key)
		}
		c.add(key, password, takesTokens)
	}
}

func (c *credentials) add(key, password string, takesTokens bool) {
	if key == "" {
		key, password = password, ""
	}
	switch {
	case key == "", takesTokens && isToken(key):
	case c.key == "":
		c.key, c.password = key, password
	case password == "" && (key == c.key || key == c.password):
	case c.password == "" && (key == c.key || password == c.key):
		c.key, c.password = key, password
	case key != c.key || password != c.password:
		c.conflicting = true
	}
}

// parseAuthorization returns what follows the scheme, or Basic's user name and
// password. A parameter, such as Digest has, is no key.
func parseAuthorization(value string) (key, password string) {
	scheme, token := "", value
	if end := strings.IndexAny(value, " \t"); end >= 0 {
		scheme, token = value[:end], strings.TrimSpace(value[end:])
	}
	unpadded := strings.TrimRight(token, "=")
	switch {
	case strings.EqualFold(scheme, "bearer"):
		return token, ""
	case strings.EqualFold(token, "bearer"), strings.Contains(unpadded, "="):
		return "", ""
	case strings.EqualFold(scheme, "basic"):
		decoded, err := base64.RawStdEncoding.DecodeString(unpadded)
		if err == nil {
			key, password, _ = strings.Cut(string(decoded), ":")
			return key, password
		}
	}
	return token, ""
}

func hasToken(r *Request, jwt *parsed.JWT) bool {
	// A later filter, such as Istio's, may remove a token that Envoy has verified.
	_, isVerified := message.FindAttribute(r.Attributes, jwt.Account)
	if isVerified {
		return true
	}
	value, _ := r.Header(authorization)
	for item := range strings.SplitSeq(value, ",") {
		token, _ := parseAuthorization(strings.TrimSpace(item))
		if isToken(token) {
			return true
		}
	}
	return false
}

// isToken tells a JWT, whose JSON header encodes as "ey", from an API key.
func isToken(credential string) bool {
	return strings.HasPrefix(credential, "ey") && strings.Count(credential, ".") == 2
}
