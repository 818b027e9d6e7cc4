package plans

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/gaissmai/bart"

	"github.com/plangate/plangate/internal/yamlread"
)

// OwnHeaderPrefix starts the request headers that only plangate may set.
const OwnHeaderPrefix = "x-plangate-"

// wordPattern is for names that stand unescaped in a URL and in Envoy's config.
var wordPattern = regexp.MustCompile(`^[\w.~-]+$`)

func readIdentity(v yamlread.Value) Identity {
	f := v.Fields("key_headers", "key_query", "strip_key", "unknown_key", "trusted_hops", "trusted_proxies", "ipv6_prefix")
	id := Identity{
		StripKey:         f.Get("strip_key").Bool(),
		RejectUnknownKey: f.Get("unknown_key").Choice("anonymous", "reject") == 1,
		TrustedHops:      int(f.Get("trusted_hops").Int(0, 32, 0)),
		IPv6Prefix:       int(f.Get("ipv6_prefix").Int(16, 128, 64)),
	}
	for _, item := range f.Get("key_headers").Some() {
		if name, ok := item.Text(); ok && item.Check(checkRequestHeader(name)) && !slices.Contains(id.KeyHeaders, strings.ToLower(name)) {
			id.KeyHeaders = append(id.KeyHeaders, strings.ToLower(name))
		}
	}
	if len(id.KeyHeaders) == 0 {
		id.KeyHeaders = []string{"x-api-key"}
	}
	if id.KeyQuery, _ = f.Get("key_query").Text(); id.KeyQuery != "" && !wordPattern.MatchString(id.KeyQuery) {
		f.Get("key_query").Errorf("key_query is the name of a query parameter: letters, digits and - _ . ~")
	}
	for _, item := range f.Get("trusted_proxies").List() {
		if prefix, ok := readPrefix(item); ok && prefix.Bits() == 0 {
			item.Errorf("%q: trusting every address lets each client choose its own; use trusted_hops", item.Raw())
		} else if ok {
			id.TrustedProxies = append(id.TrustedProxies, prefix)
		}
	}
	if id.TrustedHops > 0 && len(id.TrustedProxies) > 0 {
		f.Get("trusted_hops").Errorf("set trusted_hops or trusted_proxies, not both")
	}
	if id.Trust = fmt.Sprint(id.TrustedHops, "_hops"); len(id.TrustedProxies) > 0 {
		id.Trust = fmt.Sprintf("proxies_%.4x", sha256.Sum256(fmt.Append(nil, id.TrustedProxies)))
	}
	return id
}

func checkHeaderName(name string) error {
	if !wordPattern.MatchString(name) {
		return errors.New("a header's name has letters, digits and - _ . ~")
	}
	return nil
}

// checkRequestHeader rejects the headers that the two doors would not see alike.
func checkRequestHeader(name string) error {
	if name = strings.ToLower(name); name == "host" {
		return errors.New("use match.host, or host in an expression, for the Host header")
	}
	if strings.HasPrefix(name, OwnHeaderPrefix) {
		return errors.New("a client's " + OwnHeaderPrefix + "* headers are removed before any rule sees them")
	}
	return checkHeaderName(name)
}

// readPrefix reads an address or a CIDR range. An IPv4-mapped one becomes IPv4.
func readPrefix(v yamlread.Value) (netip.Prefix, bool) {
	text, ok := v.Text()
	if !ok {
		return netip.Prefix{}, false
	}
	prefix, err := netip.ParsePrefix(text)
	if address, addressErr := netip.ParseAddr(text); addressErr == nil {
		prefix, err = address.Prefix(address.BitLen())
	}
	if err != nil {
		v.Errorf("%q: expected an address, or a range such as 10.0.0.0/8", v.Raw())
		return prefix, false
	}
	if prefix.Addr().Is4In6() && prefix.Bits() >= 96 {
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-96)
	}
	return prefix.Masked(), true
}

func readCallers(v yamlread.Value) Callers {
	callers := Callers{accounts: map[string]bool{}}
	for _, item := range v.List() {
		if item.IsMap() {
			// YAML reads "account: acme", with a space, as a map.
			callers.accounts[readAccount(item.Fields("account").Get("account"))] = true
		} else if text, ok := item.Text(); !ok {
			continue
		} else if kind, account, _ := strings.Cut(text, ":"); strings.EqualFold(strings.TrimSpace(kind), "account") {
			callers.accounts[strings.TrimSpace(account)] = true
		} else if prefix, ok := readPrefix(item); ok {
			if callers.addresses == nil {
				callers.addresses = new(bart.Lite)
			}
			callers.addresses.Insert(prefix)
		}
		if callers.accounts[""] {
			item.Errorf("expected the name of an account after account:")
			delete(callers.accounts, "")
		}
	}
	return callers
}
