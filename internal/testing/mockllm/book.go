package mockllm

import (
	"cmp"
	"slices"
	"sync"
)

// accountHeader is set by the gateway in front of the API.
const accountHeader = "x-plangate-account"

// Run is work that the API did, and would bill.
type Run struct {
	Model, Tier string
	// Input includes Cached and Written1h. Output includes Image.
	Input, Cached, Written1h      int
	Output, Image                 int
	Searches, Seconds, Characters int
	// Unseen names a request that started work whose usage its answer does not state.
	Unseen string
}

// Book is the API's own record of its work. Its zero value is empty.
type Book struct {
	mu   sync.Mutex
	runs map[string][]Run
}

// Of returns what was done for an account.
func (b *Book) Of(account string) []Run {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.runs[account])
}

// record adds a run, which is of the call's model unless it names another.
func (c *call) record(run Run) {
	book := c.api.Book
	if book == nil {
		return
	}
	run.Model = cmp.Or(run.Model, c.body.Model)
	account := c.request.Header.Get(accountHeader)
	book.mu.Lock()
	defer book.mu.Unlock()
	if book.runs == nil {
		book.runs = map[string][]Run{}
	}
	book.runs[account] = append(book.runs[account], run)
}
