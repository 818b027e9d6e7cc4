package parsed

import (
	"errors"
	"regexp"
	"strings"

	"github.com/plangate/plangate/internal/wildcard"
)

// CORS says which pages may call the API from a browser.
type CORS struct {
	// Origins are like "https://app.example.com" or "https://*.example.com", or "*" alone.
	Origins []string
	// Credentials lets those pages send cookies.
	Credentials bool
}

// maxOrigin has room for the longest host, with a scheme and a port.
const maxOrigin = 300

// Allows reports whether a request's origin header is one of the origins.
func (c *CORS) Allows(origin string) bool {
	if c.Origins[0] == "*" {
		return origin != ""
	}
	for _, pattern := range c.Origins {
		if pattern == origin {
			return true
		}
		// The origin is sent back, so what a "*" stands for must be a host's name.
		if len(origin) <= maxOrigin && wildcard.Matches(pattern, origin) && originPattern.MatchString(origin) {
			return true
		}
	}
	return false
}

// AllowOrigin is the value of access-control-allow-origin for an origin that Allows has accepted.
func (c *CORS) AllowOrigin(origin string) string {
	if c.Origins[0] == "*" {
		return "*"
	}
	return origin
}

var originPattern = regexp.MustCompile(`^[a-z][a-z0-9+.-]*://((\*\.)?[a-z0-9_.-]+|\[[0-9a-f:.]+\])(:[0-9]{1,5})?$`)

// ParseOrigin returns an origin as a browser sends it: in lower case, with no
// final slash and no default port.
func ParseOrigin(text string) (string, error) {
	origin := strings.TrimSuffix(strings.ToLower(text), "/")
	if origin != "*" && !originPattern.MatchString(origin) {
		return "", errors.New(`an origin is like https://app.example.com or https://*.example.com, with no path; or "*" for all`)
	}
	if strings.HasPrefix(origin, "https:") {
		return strings.TrimSuffix(origin, ":443"), nil
	}
	if strings.HasPrefix(origin, "http:") {
		return strings.TrimSuffix(origin, ":80"), nil
	}
	return origin, nil
}
