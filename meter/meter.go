// Package meter reads what a request asks for and what its response used.
//
// What each vendor's API looks like is data: see the type vendor, and the files
// named after vendors.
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

// maxTokens bounds each count that a request or response states, so that sums
// and products of counts cannot overflow.
const maxTokens = 1 << 40
