package admin

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/plangate/plangate/cmd/internal/audit"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/gate/operator"
	"github.com/plangate/plangate/internal/invalid"
	"github.com/plangate/plangate/internal/timetext"
)

// OneAddress picks an address in a query.
type OneAddress struct {
	Address string `json:"address"`
}

func (a *API) listObstacles(r *http.Request, given OneAddress) (operator.Page[gate.Obstacle], error) {
	obstacles, err := a.gate.Obstacles(r.Context(), gate.ObstacleQuery{Subject: gate.Subject{Address: given.Address}})
	return newPage(obstacles, ""), err
}

// maxBanPage is the most bans on a page.
const maxBanPage = 10_000

// BanQuery picks the bans of one caller, or of all.
type BanQuery struct {
	gate.Subject
	Paging
}

func (a *API) listBans(r *http.Request, given BanQuery) (operator.Page[operator.Ban], error) {
	paging, err := given.read(maxBanPage)
	if err != nil {
		return operator.Page[operator.Ban]{}, err
	}
	return pageOf(a.operator.Bans(r.Context(), given.Subject, paging))
}

// NewBan bans a caller for a length of time.
type NewBan struct {
	gate.Subject
	For string `json:"for" doc:"Such as 2h."`
}

// Banned answers a NewBan.
type Banned struct {
	Done
	Until time.Time `json:"until" doc:"When the caller's ban on every path ends."`
}

func (a *API) ban(r *http.Request, given NewBan) (Banned, error) {
	length, err := timetext.ParseDuration(given.For)
	if err != nil {
		return Banned{}, invalid.Errorf("for: %w", err)
	}
	before, err := a.operator.BansOf(r.Context(), given.Subject)
	if err != nil {
		return Banned{}, err
	}
	ban, err := a.operator.Ban(r.Context(), given.Subject, length)
	if err != nil {
		return Banned{}, err
	}
	done := a.callerChanged(r, given.Subject, audit.Entry{Action: "ban", Old: audit.Value(before), New: audit.Value(ban)})
	if slices.ContainsFunc(before, func(earlier operator.Ban) bool { return earlier.Rule == "" && earlier.Until.Equal(ban.Until) }) {
		done.Warning = fmt.Sprintf("A longer ban, until %s, stays in force. To shorten it, lift it first.", ban.Until.Format(time.RFC3339))
	}
	return Banned{Done: done, Until: ban.Until}, nil
}

func (a *API) lift(r *http.Request, s gate.Subject) (Done, error) {
	before, err := a.operator.BansOf(r.Context(), s)
	if err != nil {
		return Done{}, err
	}
	err = a.operator.Lift(r.Context(), s)
	if err != nil {
		return Done{}, err
	}
	return a.callerChanged(r, s, audit.Entry{Action: "lift bans", Old: audit.Value(before)}), nil
}

// callerChanged records a change to a caller's counters or bans.
func (a *API) callerChanged(r *http.Request, s gate.Subject, entry audit.Entry) Done {
	entry.Account = s.Account
	entry.Address = s.Address
	a.record(r, entry)
	return Done{OK: true, Warning: a.operator.WarnIfUnknown(r.Context(), s)}
}
