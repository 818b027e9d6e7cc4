package admin

import (
	"context"
	"net/http"

	"github.com/plangate/plangate/cmd/internal/observe"
	"github.com/plangate/plangate/gate/wait"
)

// Overview is what the dashboard's first view asks for each second.
type Overview struct {
	observe.Activity
	Warnings []string       `json:"warnings,omitempty"`
	Waiting  []wait.Backlog `json:"waiting,omitempty"`
}

// SetOverview says how to read the overview. Call it before the API serves.
func (a *API) SetOverview(read func(context.Context) Overview) { a.overview = read }

func (a *API) getOverview(r *http.Request, _ struct{}) (Overview, error) {
	return a.overview(r.Context()), nil
}
