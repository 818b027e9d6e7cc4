package envoy

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"

	"github.com/plangate/plangate/plans/parsed"
)

// jwtProvider is what the templates see of keys.jwt.
type jwtProvider struct {
	*parsed.JWT
	// Server gives out the signing keys. It is nil if they are in a file.
	Server *Address
	// InlineKeys is that file's text, where Envoy cannot read the file itself.
	InlineKeys string
}

func newJWTProvider(jwt *parsed.JWT) *jwtProvider {
	if jwt == nil {
		return nil
	}
	provider := &jwtProvider{JWT: jwt}
	source, err := url.Parse(jwt.JWKS)
	if err != nil || source.Scheme != string(HTTPS) {
		return provider
	}
	server, err := addressOf(source)
	if err == nil {
		provider.Server = &server
	}
	return provider
}

// IsRemote reports whether Envoy fetches the signing keys. The provider may be nil.
func (p *jwtProvider) IsRemote() bool { return p != nil && p.Server != nil }

// clusterText returns the cluster of a remote provider's server, as a YAML map.
func (p *jwtProvider) clusterText() string {
	tls := &TLS{CA: systemAuthorities, Name: p.Server.Host}
	return render("jwks_cluster", cluster{Name: jwksCluster, Addresses: []Address{*p.Server}, TLS: tls})
}

// inlineKeys reads a file of signing keys into the provider, which may be nil. A
// manifest is no secret, so a file that could sign tokens is refused.
func (p *jwtProvider) inlineKeys() error {
	if p == nil || p.IsRemote() {
		return nil
	}
	text, err := os.ReadFile(p.JWKS)
	if err != nil {
		return fmt.Errorf("keys.jwt: %w", err)
	}
	var set struct {
		Keys []struct {
			Private string `json:"d"`
			Shared  string `json:"k"`
		} `json:"keys"`
	}
	err = json.Unmarshal(text, &set)
	if err != nil {
		return fmt.Errorf("keys.jwt: %s is not a JSON Web Key Set: %w", p.JWKS, err)
	}
	for _, key := range set.Keys {
		if key.Private != "" || key.Shared != "" {
			return fmt.Errorf("keys.jwt: %s holds a secret key, which a manifest must not; use public keys", p.JWKS)
		}
	}
	p.InlineKeys = string(text)
	return nil
}
