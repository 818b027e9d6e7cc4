package replay

import (
	"context"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/plangate/plangate/cmd/internal/accesslog"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/internal/clientaddr"
	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/plans/parsed"
)

// requestMaker turns log entries into the gate's requests. The gate knows callers
// by their keys, so each logged account gets a stand-in key, which answer looks up.
type requestMaker struct {
	policy *plans.Policy
	// otherPlan is Options.Plan.
	otherPlan string
	// listed has the policy's first static key of each account.
	listed   map[string]*parsed.StaticKey
	standIns map[loggedCaller]string
	// current is used again for each entry, as the gate keeps only a request that waits.
	current gate.Request

	// mu guards what follows, as the gate looks keys up on other goroutines.
	mu      sync.Mutex
	answers map[string]*keys.Answer
	// unlisted says that some key or account had no plan, and so counted as anonymous.
	unlisted bool
}

type loggedCaller struct{ account, plan string }

func newRequestMaker(policy *plans.Policy, otherPlan string) *requestMaker {
	m := &requestMaker{
		policy:    policy,
		otherPlan: otherPlan,
		listed:    map[string]*parsed.StaticKey{},
		standIns:  map[loggedCaller]string{},
		answers:   map[string]*keys.Answer{},
	}
	for i := range slices.Backward(policy.Keys) {
		m.listed[policy.Keys[i].Account] = &policy.Keys[i]
	}
	return m
}

// noAddress stands for the client of every line that names none.
var noAddress = netip.IPv4Unspecified()

// peerOf takes the last entry of x-forwarded-for for the peer, since Envoy appends that.
func peerOf(entry *accesslog.Entry) netip.Addr {
	peer := clientaddr.Parse(entry.Peer)
	if !peer.IsValid() {
		_, peer = clientaddr.CutLast(entry.ForwardedFor)
	}
	if !peer.IsValid() {
		peer = clientaddr.Parse(entry.Client)
	}
	if !peer.IsValid() {
		return noAddress
	}
	return peer
}

// request is valid until the next call.
func (m *requestMaker) request(entry *accesslog.Entry) *gate.Request {
	r := &m.current
	if m.policy.Waits {
		r = new(gate.Request)
	}
	*r = gate.Request{
		Method:        entry.Method,
		Target:        entry.Target,
		Host:          entry.Host,
		Headers:       r.Headers[:0],
		Peer:          peerOf(entry),
		HasAllHeaders: true,
		Declared:      gate.DeclaresAll,
		MayWait:       true,
	}
	addHeader := func(name, value string) {
		if value != "" {
			r.Headers = append(r.Headers, gate.Header{Name: name, Value: value})
		}
	}
	addHeader(clientaddr.Header, entry.ForwardedFor)
	addHeader("user-agent", entry.UserAgent)

	// A logged account says more than a key that only the real key source knows.
	// Two keys would be refused, so the account gives way to a key in the query.
	identity := &m.policy.Identity
	byAccount := entry.Account != "" && !hasParameter(entry.Target, identity.KeyQuery)
	for _, header := range entry.Headers {
		if !byAccount || !slices.Contains(identity.KeyHeaders, header.Name) {
			addHeader(header.Name, header.Value)
		}
	}
	if byAccount {
		r.Key = m.standIn(loggedCaller{entry.Account, entry.Plan})
	} else if slices.Contains(identity.KeyHeaders, "authorization") {
		addHeader("authorization", entry.User)
	}
	return r
}

func hasParameter(target, name string) bool {
	return name != "" && (strings.Contains(target, "?"+name+"=") || strings.Contains(target, "&"+name+"="))
}

func (m *requestMaker) standIn(caller loggedCaller) string {
	key, isKnown := m.standIns[caller]
	if isKnown {
		return key
	}
	// The entry's strings would keep its whole line in memory.
	caller = loggedCaller{strings.Clone(caller.account), strings.Clone(caller.plan)}
	key = "logged-account-" + strconv.Itoa(len(m.standIns))
	m.standIns[caller] = key

	m.mu.Lock()
	defer m.mu.Unlock()
	m.answers[key] = m.answerFor(caller)
	return key
}

// answerFor prefers the draft's plan for an account to the logged one, since
// moving an account is a change that one may want to try.
func (m *requestMaker) answerFor(caller loggedCaller) *keys.Answer {
	answer := &keys.Answer{Account: keys.Text(caller.account), Plan: keys.Text(m.otherPlan)}
	_, unknownPlan := m.policy.Plan(caller.plan)
	if unknownPlan == nil {
		answer.Plan = keys.Text(caller.plan)
	}
	static := m.listed[caller.account]
	if static == nil {
		return answer
	}
	answer.Plan = keys.Text(static.Plan.Name)
	if static.Own != nil {
		answer.Limits = keys.Text(static.Own.Limits)
		answer.Rules = keys.Text(static.Own.Rules)
	}
	return answer
}

// answer is the keys.Source of a replay.
func (m *requestMaker) answer(_ context.Context, key string) (*keys.Answer, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	answer := m.answers[key]
	if answer == nil {
		answer = &keys.Answer{Plan: keys.Text(m.otherPlan)}
	}
	if answer.Plan == "" {
		m.unlisted = true
		return nil, nil
	}
	return answer, nil
}

func (m *requestMaker) sawUnlisted() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.unlisted
}
