package envoy

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/plangate/plangate/door"
)

// ModuleSettings configure plangate inside Envoy. They are flags of plangate serve,
// by their names without dashes, such as "store". Files are named as Envoy sees them.
type ModuleSettings map[string]string

// Validate refuses a password, which Envoy would show in its config dump and its log.
func (s ModuleSettings) Validate() error {
	for _, setting := range []struct{ name, advice string }{
		{"store", "Give Envoy the whole URL as PLANGATE_STORE, or the password's file as PLANGATE_STORE_PASSWORD_FILE"},
		{"books", "Give Envoy the whole URL as PLANGATE_BOOKS, or the password as PGPASSWORD"},
	} {
		address, err := url.Parse(strings.TrimSpace(s[setting.name]))
		if err != nil || address.Scheme == "" && strings.Contains(address.Path, "=") {
			// The error would repeat the URL.
			return fmt.Errorf("the address of the %s is not a valid URL", setting.name)
		}
		_, hasPassword := address.User.Password()
		if hasPassword || address.Query().Has("password") || address.Query().Has("sslpassword") {
			return fmt.Errorf("the password of the %s would show in Envoy's config. %s", setting.name, setting.advice)
		}
	}
	return nil
}

// validateModulePort refuses a port that Envoy's listener would share with plangate's admin port.
func (o *Options) validateModulePort() error {
	admin, err := netip.ParseAddrPort(o.Module["admin"])
	sharesPort := func(l Listener) bool { return l.Address.Port == admin.Port() }
	if err == nil && slices.ContainsFunc(o.Listeners, sharesPort) {
		return errors.New("plangate's admin port must differ from the listener's")
	}
	return nil
}

// moduleSettings returns the settings that the manager's module has, with some changed.
func (m manager) moduleSettings(changed ModuleSettings) ModuleSettings {
	settings := ModuleSettings{}
	for _, filter := range m.config.field("http_filters").items() {
		if ownName(filter) != decideFilter {
			continue
		}
		for name, value := range configOf(filter, moduleType).field("filter_config", "value").fields() {
			settings[name] = value.text()
		}
	}
	delete(settings, door.DeclarationKey)
	maps.Copy(settings, changed)
	return settings
}
