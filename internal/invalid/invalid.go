// Package invalid marks the errors that are the fault of whoever asked, so that
// the admin API can answer each with 400.
package invalid

import "fmt"

// Error says what is wrong with a request.
type Error struct{ Err error }

func (e Error) Error() string { return e.Err.Error() }

// Errorf returns an Error with a formatted message.
func Errorf(format string, args ...any) error { return Error{Err: fmt.Errorf(format, args...)} }
