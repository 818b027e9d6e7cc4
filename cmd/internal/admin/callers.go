package admin

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"go.uber.org/zap"

	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/gate/operator"
	"github.com/plangate/plangate/internal/timetext"
)

func (a *api) usage(r *http.Request) (gate.Usage, error) {
	return a.gate.Usage(r.Context(), gate.Subject{Account: r.URL.Query().Get("account"), Address: r.URL.Query().Get("address")})
}

func (a *api) dailyUsage(r *http.Request) (Page[operator.DailyUsage], error) {
	query, dates := r.URL.Query(), [2]time.Time{{}, time.Now().AddDate(0, 0, 1)}
	for i, name := range []string{"from", "to"} {
		if text := query.Get(name); text != "" {
			var err error
			if dates[i], err = timetext.ParseTime(text); err != nil {
				return Page[operator.DailyUsage]{}, invalid{fmt.Errorf("%s: %w", name, err)}
			}
		}
	}
	if query.Get("to") != "" && dates[0].After(dates[1]) {
		return Page[operator.DailyUsage]{}, invalid{errors.New("from is after to")}
	}
	return pageOf(r, func() ([]operator.DailyUsage, error) {
		return operator.New(a.gate).History(r.Context(), query.Get("account"), dates[0], dates[1])
	}, func(day operator.DailyUsage) string { return day.Date + day.Account })
}

func (a *api) reset(r *http.Request, s gate.Subject) (Done, error) {
	return a.callerChanged(r, operator.New(a.gate).Reset(r.Context(), s), "reset", s)
}

func (a *api) listBans(r *http.Request) (Page[operator.Ban], error) {
	return pageOf(r, func() ([]operator.Ban, error) { return operator.New(a.gate).Bans(r.Context()) },
		func(ban operator.Ban) string { return ban.Account + "\x00" + ban.Address + "\x00" + ban.Rule })
}

// NewBan bans a caller For a length of time, such as "2h".
type NewBan struct {
	gate.Subject
	For string `json:"for"`
}

func (a *api) ban(r *http.Request, ban NewBan) (Done, error) {
	length, err := timetext.ParseDuration(ban.For)
	if err != nil {
		return Done{}, invalid{fmt.Errorf("for: %w", err)}
	}
	return a.callerChanged(r, operator.New(a.gate).Ban(r.Context(), ban.Subject, length), "ban", ban.Subject, zap.String("for", ban.For))
}

func (a *api) lift(r *http.Request, s gate.Subject) (Done, error) {
	return a.callerChanged(r, operator.New(a.gate).Lift(r.Context(), s), "lift bans", s)
}

// callerChanged takes the result of a change to a caller, and logs it unless it failed.
func (a *api) callerChanged(r *http.Request, err error, action string, s gate.Subject, fields ...zap.Field) (Done, error) {
	if err != nil {
		return Done{}, err
	}
	if s.Account == "" {
		a.logChange(r, action, append(fields, zap.String("address", s.Address))...)
		return Done{OK: true}, nil
	}
	a.logChange(r, action, append(fields, zap.String("account", s.Account))...)
	return Done{OK: true, Warning: a.unknownAccountWarning(r, s.Account)}, nil
}

// unknownAccountWarning is "" for an account that is known. An unknown one is
// no error, as a lookup may yet give it.
func (a *api) unknownAccountWarning(r *http.Request, account string) string {
	grant, err := a.gate.Keys().GrantOf(r.Context(), account)
	if err != nil || grant != nil {
		return ""
	}
	return fmt.Sprintf(`No key of the account %q is known. Check its spelling and letter case, and leave out any "account:".`, account)
}
