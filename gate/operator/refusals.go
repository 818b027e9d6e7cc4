package operator

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/store"
)

const (
	// keptRefusals is how many of an account's latest refusals are kept, and keepRefusalsFor how long.
	keptRefusals    = 10
	keepRefusalsFor = store.Day
	// A replica saves the refusals of up to accountsPerSave accounts, every
	// saveEvery. Further ones are left out, so a flood does not load the store.
	accountsPerSave = 200
	saveEvery       = time.Second
)

// Refusal stands for one or more requests in a row that were refused for one cause.
type Refusal struct {
	At    time.Time `json:"at" doc:"The time of the last of them."`
	Count int64     `json:"count" doc:"The requests in a row that had this cause."`
	Cause
	Detail string `json:"detail,omitempty"`
	Needed int64  `json:"needed,omitempty" doc:"The room that the last of them needed under a limit; in millionths if that is money."`
}

// Cause is why a request was refused.
type Cause struct {
	Reason gate.Reason `json:"reason"`
	Status int         `json:"status"`
	Rule   string      `json:"rule,omitempty"`
	Limit  string      `json:"limit,omitempty"`
	KeyID  string      `json:"key_id,omitempty"`
}

// RefusalLog keeps each account's latest refusals, of all replicas that share a
// store. It is a sample for people, and no exact count. It is safe for concurrent use.
type RefusalLog struct {
	namespace string
	board     store.Board

	mu sync.Mutex
	// unsaved has each account's refusals since the last save, oldest first.
	unsaved map[string][]Refusal
}

// NewRefusalLog returns a log that needs Run.
func NewRefusalLog(board store.Board, namespace string) *RefusalLog {
	return &RefusalLog{namespace: namespace, board: board, unsaved: map[string][]Refusal{}}
}

// Observe notes a decision, if it refused an account's request.
func (l *RefusalLog) Observe(_ context.Context, r *gate.Request, d *gate.Decision) {
	if d.Account == "" || d.Allowed() || d.Reason == gate.Answered || r.Peek {
		return
	}
	cause := Cause{Reason: d.Reason, Status: d.Status, Rule: d.Rule, Limit: d.Limit, KeyID: d.KeyID}
	l.mu.Lock()
	defer l.mu.Unlock()
	refusals, isKnown := l.unsaved[d.Account]
	if !isKnown && len(l.unsaved) >= accountsPerSave {
		return
	}
	i := slices.IndexFunc(refusals, func(other Refusal) bool { return other.Cause == cause })
	switch {
	case i >= 0:
		refusals[i].At = d.Began.UTC()
		refusals[i].Count++
		refusals[i].Needed = d.Needed()
	case len(refusals) < keptRefusals:
		refusal := Refusal{At: d.Began.UTC(), Count: 1, Cause: cause, Detail: strings.Clone(d.Detail), Needed: d.Needed()}
		l.unsaved[strings.Clone(d.Account)] = append(refusals, refusal)
	}
}

// Run saves what was observed, until ctx ends.
func (l *RefusalLog) Run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(saveEvery):
			l.saveAll(ctx)
		}
	}
}

// saveAll stops at a failure of the store, which the decisions report.
func (l *RefusalLog) saveAll(ctx context.Context) {
	l.mu.Lock()
	unsaved := l.unsaved
	l.unsaved = map[string][]Refusal{}
	l.mu.Unlock()

	for account, refusals := range unsaved {
		saved, err := l.load(ctx, account)
		if err == nil {
			err = l.save(ctx, account, mergeRefusals(saved, refusals))
		}
		if err != nil {
			return
		}
	}
}

// Latest returns an account's refusals, newest first.
func (l *RefusalLog) Latest(ctx context.Context, account string) ([]Refusal, error) {
	saved, err := l.load(ctx, account)
	l.mu.Lock()
	defer l.mu.Unlock()
	return mergeRefusals(saved, l.unsaved[account]), err
}

// mergeRefusals returns the newest of two lists, newest first, with neighbours of one cause joined.
func mergeRefusals(a, b []Refusal) []Refusal {
	all := slices.Concat(a, b)
	slices.SortStableFunc(all, func(x, y Refusal) int { return y.At.Compare(x.At) })
	merged := []Refusal{}
	for _, refusal := range all {
		last := len(merged) - 1
		switch {
		case time.Since(refusal.At) > keepRefusalsFor:
		case last >= 0 && merged[last].Cause == refusal.Cause:
			merged[last].Count += refusal.Count
		case len(merged) < keptRefusals:
			merged = append(merged, refusal)
		default:
			return merged
		}
	}
	return merged
}

// refusalsNote has no braces, which Redis would read as a hash tag.
func refusalsNote(account string) string { return "refusals:" + hex.EncodeToString([]byte(account)) }

func (l *RefusalLog) load(ctx context.Context, account string) (refusals []Refusal, err error) {
	text, err := l.board.Note(ctx, l.namespace, refusalsNote(account))
	if err != nil || text == "" {
		return nil, err
	}
	err = json.Unmarshal([]byte(text), &refusals)
	return refusals, err
}

func (l *RefusalLog) save(ctx context.Context, account string, refusals []Refusal) error {
	text, _ := json.Marshal(refusals) // Strings, numbers and times always marshal.
	return l.board.SetNote(ctx, l.namespace, refusalsNote(account), string(text), keepRefusalsFor)
}
