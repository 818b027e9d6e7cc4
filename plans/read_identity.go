package plans

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/plangate/plangate/internal/yamlread"
	"github.com/plangate/plangate/plans/parsed"
)

func readIdentity(v yamlread.Value) parsed.Identity {
	f := v.Fields("key_headers", "key_query", "strip_key", "unknown_key", "trusted_hops", "trusted_proxies", "ipv6_prefix")
	id := parsed.Identity{
		KeyHeaders:       readKeyHeaders(f.Get("key_headers")),
		KeyQuery:         readKeyQuery(f.Get("key_query")),
		StripKey:         f.Get("strip_key").Bool(),
		RejectUnknownKey: readChoice(f.Get("unknown_key"), "anonymous", "anonymous", "reject") == "reject",
		TrustedHops:      int(f.Get("trusted_hops").Int(0, 32, 0)),
		TrustedProxies:   readTrustedProxies(f.Get("trusted_proxies")),
		IPv6Prefix:       int(f.Get("ipv6_prefix").Int(16, 128, 64)),
	}
	if id.TrustedHops > 0 && len(id.TrustedProxies) > 0 {
		f.Get("trusted_hops").Errorf("set trusted_hops or trusted_proxies, not both")
	}
	id.Trust = fmt.Sprint(id.TrustedHops, "_hops")
	if len(id.TrustedProxies) > 0 {
		id.Trust = fmt.Sprintf("proxies_%.4x", sha256.Sum256(fmt.Append(nil, id.TrustedProxies)))
	}
	return id
}

// readKeyHeaders keeps the order in which they are written.
func readKeyHeaders(v yamlread.Value) []string {
	var names []string
	for _, name := range readEach(v, parseRequestHeader) {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return []string{"x-api-key"}
	}
	return names
}

func readKeyQuery(v yamlread.Value) string {
	name, ok := v.Text()
	if ok && !wordPattern.MatchString(name) {
		v.Errorf("key_query is the name of a query parameter: letters, digits and - _ . ~")
	}
	return name
}

func readTrustedProxies(v yamlread.Value) []netip.Prefix {
	var prefixes []netip.Prefix
	for _, item := range v.List() {
		prefix, ok := read(item, parsePrefix)
		if !ok {
			continue
		}
		if prefix.Bits() == 0 {
			item.Errorf("%q: trusting every address lets each client choose its own; use trusted_hops", item.Raw())
		}
		prefixes = append(prefixes, prefix)
	}
	return prefixes
}

// parsePrefix reads an address or a CIDR range. An IPv4-mapped one becomes IPv4.
func parsePrefix(text string) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(text)
	address, addressErr := netip.ParseAddr(text)
	if addressErr == nil {
		prefix, err = address.Prefix(address.BitLen())
	}
	if err != nil {
		return netip.Prefix{}, errors.New("expected an address, or a range such as 10.0.0.0/8")
	}
	if prefix.Addr().Is4In6() && prefix.Bits() >= 96 {
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-96)
	}
	return prefix.Masked(), nil
}

func readCallers(v yamlread.Value) parsed.Callers {
	var callers parsed.Callers
	for _, item := range v.List() {
		addCaller(&callers, item)
	}
	return callers
}

// addCaller reads an address, a range or account:NAME.
func addCaller(callers *parsed.Callers, item yamlread.Value) {
	if item.IsMap() {
		// YAML reads "account: acme", with a space, as a map.
		addAccount(callers, readAccount(item.Fields("account").Get("account")), item)
		return
	}
	text, ok := item.Text()
	if !ok {
		return
	}
	kind, account, _ := strings.Cut(text, ":")
	if strings.EqualFold(strings.TrimSpace(kind), "account") {
		addAccount(callers, strings.TrimSpace(account), item)
		return
	}
	prefix, ok := read(item, parsePrefix)
	if ok {
		callers.AddRange(prefix)
	}
}

func addAccount(callers *parsed.Callers, account string, at yamlread.Value) {
	if account == "" {
		at.Errorf("expected the name of an account after account:")
		return
	}
	callers.AddAccount(account)
}
