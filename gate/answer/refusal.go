package answer

import "time"

// Refusal is why a request may not go on, and what its caller is told.
type Refusal struct {
	Reason Reason
	Status int
	// Detail is a sentence or two for the caller.
	Detail string
	// Rule and Limit name what refused, if anything did.
	Rule, Limit string
	// RetryAfter is 0 where waiting does not help.
	RetryAfter time.Duration
	// Challenge is the value of www-authenticate.
	Challenge string
	// Err is a failure for the log. The caller is not shown it.
	Err error
}
