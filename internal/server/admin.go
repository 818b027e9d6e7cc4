package server

import (
	"context"
	"errors"

	"github.com/plangate/plangate/store"
)

// AdminConfig is the flags of the admin API.
type AdminConfig struct {
	AdminToken string `placeholder:"TOKEN" help:"The admin API's token; without one there is no admin API and no dashboard. Prefer the variable, which other users cannot see."`
}

func (s *service) openKeys(context.Context) error   { return nil }
func (s *service) mountAdmin(context.Context) error { return nil }

func openSQLite(string) (store.Store, error) { return nil, errors.ErrUnsupported }
