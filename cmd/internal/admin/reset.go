package admin

import (
	"errors"
	"net/http"
	"strings"

	"github.com/plangate/plangate/cmd/internal/access"
	"github.com/plangate/plangate/cmd/internal/audit"
	"github.com/plangate/plangate/gate"
)

func (a *API) reset(r *http.Request, s gate.Subject) (Done, error) {
	before, err := a.gate.Usage(r.Context(), s)
	// A caller whose plan is unknown or gone can still have counters.
	if errors.As(err, new(gate.InvalidError)) {
		return Done{}, err
	}
	if !isAdmin(r) {
		return a.resetUnpaid(r, s, before)
	}
	err = a.operator.Reset(r.Context(), s)
	if err != nil {
		return Done{}, err
	}
	return a.callerChanged(r, s, resetEntry(before, gate.Usage{})), nil
}

// resetUnpaid is the reset of a token that may give no money away.
func (a *API) resetUnpaid(r *http.Request, s gate.Subject, before gate.Usage) (Done, error) {
	result, err := a.operator.ResetUnpaid(r.Context(), s)
	if err != nil {
		return Done{}, err
	}
	if len(result.Kept) == 0 {
		return a.callerChanged(r, s, resetEntry(before, gate.Usage{})), nil
	}
	kept := strings.Join(result.Kept, " and ")
	if !result.Cleared {
		return Done{}, checkRole(r, access.Admin, "a reset of "+kept+" could give money away, so it")
	}
	after, err := a.gate.Usage(r.Context(), s)
	if err != nil {
		// The trail then shows no amounts, as it is not known which have stayed.
		before = gate.Usage{}
	}
	done := a.callerChanged(r, s, resetEntry(before, after))
	done.Warning = strings.TrimSpace("The counters of " + kept + " stay: their reset could give money away, so it needs the role admin. " + done.Warning)
	return done, nil
}

// resetEntry records what each of the caller's own limits had used before a reset, and after it.
func resetEntry(before, after gate.Usage) audit.Entry {
	usedAfter := map[string]int64{}
	for _, limit := range after.Limits {
		if limit.Parent == "" {
			usedAfter[nameWithModel(limit)] = limit.Used
		}
	}
	was := map[string]string{}
	is := map[string]string{}
	for _, limit := range before.Limits {
		name := nameWithModel(limit)
		if limit.Used > usedAfter[name] && limit.Parent == "" {
			was[name] = limit.Format(limit.Used)
			is[name] = limit.Format(usedAfter[name])
		}
	}
	return audit.Entry{Action: "reset", Old: audit.Value(was), New: audit.Value(is)}
}

func nameWithModel(limit gate.LimitStatus) string {
	if limit.Model == "" {
		return limit.Name
	}
	return limit.Name + " " + limit.Model
}
