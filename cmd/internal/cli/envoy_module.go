package cli

import (
	"errors"
	"net/netip"
	"reflect"

	"github.com/plangate/plangate/envoy"
)

// envoyModuleFlags configure plangate inside Envoy. They read no variables, as the
// module reads those itself when Envoy starts.
type envoyModuleFlags struct {
	Store string         `group:"Inside Envoy, with --door module" env:"-" placeholder:"URL" help:"Where to count, as for serve (default: Envoy's PLANGATE_STORE, or memory)."`
	Books string         `group:"Inside Envoy, with --door module" env:"-" placeholder:"URL" help:"Where to keep the books, as for serve (default: Envoy's PLANGATE_BOOKS)."`
	Admin netip.AddrPort `group:"Inside Envoy, with --door module" env:"-" placeholder:"IP:PORT" help:"Open plangate's admin port, with /metrics and the dashboard. Off by default."`
}

// checkModuleFlags refuses a flag that would do nothing on the chosen door.
func (cmd *envoyCommand) checkModuleFlags() error {
	isModule := cmd.Door == string(envoy.Module)
	service := cmd.envoyServiceFlags
	service.Domain = "" // It has a default.
	switch {
	case !isModule && cmd.envoyModuleFlags != envoyModuleFlags{}:
		return errors.New("--store, --books and --admin need --door module; on the other doors they are flags of plangate serve")
	case isModule && !reflect.ValueOf(service).IsZero():
		return errors.New("with --door module Envoy calls no service, so the --service flags have no use")
	}
	return cmd.moduleSettings().Validate()
}

// moduleSettings is nil without --door module, so that --into then keeps a module's settings.
func (cmd *envoyCommand) moduleSettings() envoy.ModuleSettings {
	if cmd.Door != string(envoy.Module) {
		return nil
	}
	settings := envoy.ModuleSettings{"policy": cmd.Policy}
	if cmd.Store != "" {
		settings["store"] = cmd.Store
	}
	if cmd.Books != "" {
		settings["books"] = cmd.Books
	}
	if cmd.Admin.IsValid() {
		settings["admin"] = cmd.Admin.String()
	}
	return settings
}
