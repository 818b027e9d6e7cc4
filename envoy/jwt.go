package envoy

import (
	"net/url"
	"strconv"

	"github.com/plangate/plangate/plans"
)

// jwtConfig is what the templates see of keys.jwt.
type jwtConfig struct {
	*plans.JWT
	// Remote says that the signing keys are fetched from Server.
	Remote bool
	Server Address
}

func newJWTConfig(jwt *plans.JWT) *jwtConfig {
	if jwt == nil {
		return nil
	}
	c := &jwtConfig{JWT: jwt}
	if address, err := url.Parse(jwt.JWKS); err == nil && address.Scheme == "https" {
		c.Remote, c.Server = true, Address{Host: address.Hostname(), Port: 443}
		if port, err := strconv.ParseUint(address.Port(), 10, 16); err == nil {
			c.Server.Port = uint16(port)
		}
	}
	return c
}
