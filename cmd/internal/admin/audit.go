package admin

import (
	"context"
	"net/http"

	"go.uber.org/zap"

	"github.com/plangate/plangate/cmd/internal/audit"
	"github.com/plangate/plangate/gate/operator"
)

// record adds a change that a request has made to the audit trail and the log.
func (a *API) record(r *http.Request, entry audit.Entry) {
	entry.Who = holderOf(r).Name
	entry.From = r.RemoteAddr
	a.log.Info("admin change",
		zap.String("action", entry.Action),
		zap.String("who", entry.Who),
		zap.String("from", entry.From),
		optionalField("account", entry.Account),
		optionalField("address", entry.Address),
		optionalField("key_id", entry.KeyID),
		optionalField("old", string(entry.Old)),
		optionalField("new", string(entry.New)),
	)
	a.addToTrail(r.Context(), entry)
}

func optionalField(name, value string) zap.Field {
	if value == "" {
		return zap.Skip()
	}
	return zap.String(name, value)
}

func (a *API) addToTrail(ctx context.Context, entry audit.Entry) {
	err := a.trail.Add(ctx, entry)
	if err != nil {
		a.log.Error("the books did not take an audit entry; it is tried again", zap.String("action", entry.Action), zap.Error(err))
	}
}

func (a *API) listAudit(r *http.Request, given PageQuery) (operator.Page[audit.Entry], error) {
	paging, err := given.read(maxAuditPage)
	if err != nil {
		return operator.Page[audit.Entry]{}, err
	}
	entries, next, err := a.trail.List(r.Context(), given.Account, paging.After, paging.Limit)
	return newPage(entries, next), err
}

// maxAuditPage is the most entries on a page, each of which may have several kilobytes.
const maxAuditPage = 1000
