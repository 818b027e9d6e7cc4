package gate

import (
	"context"
)

// Settle frees a ticket's slots and makes its final charges. It reports whether
// that was still to do: any replica can settle a ticket, at most once. It runs to
// its end even if ctx is cancelled.
//
// If the store fails, Settle returns the error, and the gate keeps trying in the
// background until the settlement lands or the gate is closed.
func (g *Gate) Settle(ctx context.Context, ticket string, response Response) (bool, error) {
	return g.settler.Settle(ctx, ticket, response)
}

// Follow starts to follow the request that has a ticket. Its only error is ErrBadTicket.
func (g *Gate) Follow(ticket string) (*Follower, error) {
	t, err := g.settler.Receive(ticket)
	if err != nil {
		return nil, err
	}
	if !t.CanBeFollowed() {
		return nil, ErrBadTicket
	}
	return g.settler.Follow(t), nil
}

// Unsettled counts the settlements that have failed and wait to be sent again.
func (g *Gate) Unsettled() int { return g.settler.Unsettled() }

// settled tells Options.Settled only of the policy's rules, so that its memory stays bounded.
func (g *Gate) settled(name string, basis Basis) {
	if g.options.Settled == nil {
		return
	}
	rule := g.Policy().Rule(name)
	if rule != nil {
		g.options.Settled(rule.Name, basis)
	}
}
