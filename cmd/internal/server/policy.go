package server

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/plangate/plangate/cmd/internal/admin"
	"github.com/plangate/plangate/cmd/internal/process"
	"github.com/plangate/plangate/envoy"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/internal/watch"
	"github.com/plangate/plangate/plans"
)

// policyFile is the policy as it was at the start.
type policyFile struct {
	path    string
	content *watch.Snapshot
	// policy is nil where descriptor files stand alone.
	policy *plans.Policy
	// checkBooks says why the server's books cannot serve a policy.
	checkBooks func(*plans.Policy) error
	// needsNewConfig compares two policies on the server's doors.
	needsNewConfig func(a, b *plans.Policy) bool
}

func loadPolicy(config Config) (policyFile, error) {
	// The snapshot comes first, so that an edit made meanwhile counts as a change.
	file := policyFile{path: config.Policy, content: watch.Read(config.Policy), checkBooks: config.checkBooksFor}
	file.needsNewConfig = envoy.Differs
	if config.module != nil {
		file.needsNewConfig = envoy.Module.Differs
	}
	var err error
	file.policy, err = readPolicy(config.Policy)
	if errors.Is(err, errNoPolicy) && config.StandInFor(config.Policy) {
		return file, nil
	}
	if err != nil {
		return file, err
	}
	return file, file.checkBooks(file.policy)
}

var errNoPolicy = errors.New("there is no policy")

func readPolicy(path string) (*plans.Policy, error) {
	policy, err := plans.Load(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w at %s; name one with --policy, or write one with plangate init", errNoPolicy, path)
	}
	if err != nil {
		return nil, err
	}
	err = checkKeyDatabase(policy)
	if err != nil {
		return nil, fmt.Errorf("keys.lookup: %w", err)
	}
	return policy, nil
}

// watch gives each later version of the file to the gate, which is nil if there was no policy.
// It tells the admin API, unless that is nil, how each reload went.
func (f policyFile) watch(g *gate.Gate, api *admin.API, env process.Env) {
	path := f.path
	load := func() (apply func() error, err error) {
		policy, err := readPolicy(path)
		switch {
		case g == nil && errors.Is(err, errNoPolicy):
			return func() error { return nil }, nil
		case err != nil:
			return nil, err
		case g == nil:
			return nil, errors.New("this replica started without a policy, so using one takes a restart")
		}
		return func() error { return f.replace(g, policy, env) }, nil
	}
	if g != nil && api != nil {
		load = reportReloads(load, g, api)
	}
	env.Watcher.AddLoaded(watch.Source{Name: "policy", Paths: []string{path}, Load: load}, f.content)
}

// policyLoader reads the policy, and returns what puts it in force.
type policyLoader = func() (apply func() error, err error)

func reportReloads(load policyLoader, g *gate.Gate, api *admin.API) policyLoader {
	return func() (func() error, error) {
		apply, err := load()
		if err != nil {
			api.PolicyRejected(err)
			return nil, err
		}
		return func() error {
			old := g.Policy()
			err := apply()
			if err != nil {
				api.PolicyRejected(err)
				return err
			}
			api.PolicyReloaded(old, g.Policy())
			return nil
		}, nil
	}
}

func (f policyFile) replace(g *gate.Gate, policy *plans.Policy, env process.Env) error {
	if policy.Namespace != g.Policy().Namespace {
		return errors.New("a new namespace has other counters and keys, so it takes a restart")
	}
	err := f.checkBooks(policy)
	if err != nil {
		return err
	}
	if f.needsNewConfig(g.Policy(), policy) {
		env.Log.Warn("the new policy needs a new Envoy config; generate it with plangate envoy")
	}
	g.SetPolicy(policy)
	return nil
}
