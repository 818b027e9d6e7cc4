// Package meter reads what a request asks for and what its response used.
//
// ReadRequest takes fields from a JSON request. It is strict, because the client
// writes the request: a body that two parsers could read differently is an error.
// It is built on jsontext.
//
// A Response reads a response as it passes. It is lenient, because a client can
// have odd values echoed, and an answer that cannot be read would be cheap. It
// has a scanner of its own: jsontext, encoding/json and their faster kin either
// need the whole document or pull from a reader, hold each string whole, and
// give up on NaN or deep nesting.
package meter

// Tokens are the token counts of one call to a language model.
type Tokens struct {
	// Input counts all input tokens. Of those, CachedInput were read from the
	// vendor's cache, and CacheWrite were written to it.
	Input, CachedInput, CacheWrite int64
	// Output includes reasoning tokens.
	Output int64
}

// maxTokens bounds each count that a request or response states, so that sums
// and products of counts cannot overflow.
const maxTokens = 1 << 40
