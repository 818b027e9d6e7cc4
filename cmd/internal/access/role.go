// Package access decides who may call the admin API. It keeps named tokens, each
// with a role, as digests in the books.
package access

import "slices"

// Role is what a token may do.
type Role string

// The roles.
const (
	// Read changes nothing.
	Read Role = "read"
	// Support may read, and also reset, ban, unban and give a raise that ends. It changes
	// no limit that stands for money.
	Support Role = "support"
	// Billing may only add credit and read usage.
	Billing Role = "billing"
	// Check may only decide and settle.
	Check Role = "check"
	// Admin may do everything.
	Admin Role = "admin"
)

func (r Role) isValid() bool { return slices.Contains([]Role{Read, Support, Billing, Check, Admin}, r) }

// Includes reports whether a role may do all that another may.
func (r Role) Includes(other Role) bool {
	return r == other || r == Admin || r == Support && other == Read
}

// Holder is who presented a token.
type Holder struct {
	// Name is the token's.
	Name string `json:"name"`
	Role Role   `json:"role" enum:"read,support,billing,check,admin"`
}

// RootName is the name of the token that the server was started with.
const RootName = "root"
