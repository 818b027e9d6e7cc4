package parsed

import "github.com/plangate/plangate/store"

// Cap has the further limits of a key or an account. They have counters of their
// own, and add to no allowance. The zero value caps nothing.
type Cap struct {
	// Cost limits what requests cost the plan. Money limits the sum of what they
	// cost under all rules that count money. Either may be nil.
	Cost, Money *store.Terms
}
