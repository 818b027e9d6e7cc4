package parsed

import (
	"net/netip"

	"github.com/gaissmai/bart"
)

// Callers is a set of addresses and accounts. The zero value is empty.
type Callers struct {
	addresses *bart.Lite
	accounts  map[string]bool
}

// HasAddress reports whether the set has an address, which must not be IPv4-mapped.
func (c *Callers) HasAddress(address netip.Addr) bool {
	return c.addresses != nil && c.addresses.Contains(address)
}

// HasAddresses reports whether the set has any address or range.
func (c *Callers) HasAddresses() bool { return c.addresses != nil }

// HasAccount reports whether the set names the account.
func (c *Callers) HasAccount(account string) bool { return c.accounts[account] }

// Len counts the ranges and accounts.
func (c *Callers) Len() int {
	if c.addresses == nil {
		return len(c.accounts)
	}
	return len(c.accounts) + c.addresses.Size()
}

// AddRange adds a range of addresses.
func (c *Callers) AddRange(prefix netip.Prefix) {
	if c.addresses == nil {
		c.addresses = new(bart.Lite)
	}
	c.addresses.Insert(prefix)
}

// AddAccount adds an account.
func (c *Callers) AddAccount(account string) {
	if c.accounts == nil {
		c.accounts = map[string]bool{}
	}
	c.accounts[account] = true
}
