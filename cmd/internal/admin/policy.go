package admin

import (
	"context"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/plangate/plangate/cmd/internal/audit"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/plans/view"
)

// Policy is the one in force on this replica.
type Policy struct {
	view.Policy
	Warnings []string   `json:"warnings,omitempty"`
	Rejected *rejection `json:"rejected,omitempty" doc:"Present while the file on this replica's disk is not in force, as it failed to load."`
}

// rejection says why the policy on this replica's disk is not in force.
type rejection struct {
	At       time.Time `json:"at"`
	Problems []string  `json:"problems" doc:"Each starts with the file and line, where there is one."`
}

func (a *API) policy(*http.Request, struct{}) (Policy, error) {
	policy := a.gate.Policy()
	return Policy{Policy: view.OfPolicy(policy), Warnings: policy.Warnings(), Rejected: a.rejection.Load()}, nil
}

// PolicyReloaded adds to the audit trail that this replica has replaced its policy.
func (a *API) PolicyReloaded(old, next *plans.Policy) {
	a.rejection.Store(nil)
	entry := audit.Entry{Who: replicaName(), Action: "reload policy"}
	entry.Old, entry.New = audit.PolicyChange(old, next)
	a.addToTrail(context.Background(), entry)
}

// PolicyRejected shows why a reload failed, until one succeeds.
func (a *API) PolicyRejected(cause error) {
	a.rejection.Store(&rejection{At: time.Now().UTC(), Problems: strings.Split(cause.Error(), "\n")})
}

func replicaName() string {
	host, _ := os.Hostname() // Without one, the entry still says that a replica made it.
	return strings.TrimSpace("replica " + host)
}
