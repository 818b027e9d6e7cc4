package books

import "testing"

// BoundMemory lowers the bounds of books in memory until a test ends, which must not be parallel.
func BoundMemory(t *testing.T, calls, usageRows int64) {
	oldCalls, oldRows := callsInMemory, usageRowsInMemory
	t.Cleanup(func() { callsInMemory, usageRowsInMemory = oldCalls, oldRows })
	callsInMemory, usageRowsInMemory = calls, usageRows
}
