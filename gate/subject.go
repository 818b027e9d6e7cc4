package gate

import (
	"context"
	"errors"
	"fmt"
	"net/netip"

	"github.com/plangate/plangate/internal/clientaddr"
	"github.com/plangate/plangate/internal/invalid"
	"github.com/plangate/plangate/internal/keytext"
	"github.com/plangate/plangate/plans"
)

// Subject is whom an operator asks about: an account, or an address.
type Subject struct {
	Account string `json:"account,omitempty"`
	// Address may also be the prefix of one IPv6 client.
	Address string `json:"address,omitempty"`
}

// InvalidError says what is wrong with a question to the gate.
type InvalidError = invalid.Error

// Caller returns the one caller whom the subject names, or an InvalidError.
func (s Subject) Caller(policy *plans.Policy) (Caller, error) {
	var caller Caller
	var err error
	switch {
	case (s.Account == "") == (s.Address == ""):
		err = errors.New("name an account or an address, and not both")
	case s.Account != "":
		caller.Account = s.Account
		err = keytext.CheckAccount(s.Account)
	default:
		caller.Address, err = oneClient(s.Address, policy.Identity.IPv6Prefix)
	}
	if err != nil {
		return Caller{}, invalid.Error{Err: err}
	}
	return caller, nil
}

// oneClient reads an address, or a range that holds no more than one client.
func oneClient(text string, ipv6Bits int) (netip.Addr, error) {
	address := clientaddr.Parse(text)
	if address.IsValid() {
		return address, nil
	}
	prefix, err := netip.ParsePrefix(text)
	if err != nil {
		return address, fmt.Errorf("%.60q is not an IP address", text)
	}
	address = clientaddr.Plain(prefix.Addr())
	if !prefix.IsSingleIP() && (address.Is4() || prefix.Bits() < ipv6Bits) {
		const format = "%s is a range of many clients; name one address or one IPv6 /%d, or list the range under block in the policy"
		return address, fmt.Errorf(format, prefix, ipv6Bits)
	}
	return address, nil
}

// identifyByName finds the plan of a caller who is named, and so sends no key.
// The plan is nil if none is known.
func identifyByName(ctx context.Context, policy *snapshot, caller Caller) (identity, error) {
	if caller.Account == "" {
		return anonymous(policy, caller.Address), nil
	}
	grant, err := policy.keys.GrantOf(ctx, caller.Account)
	if grant == nil {
		return identity{Caller: caller}, err
	}
	return holderOf(grant, caller.Address), nil
}
