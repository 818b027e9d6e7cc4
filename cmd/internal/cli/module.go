package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/plangate/plangate/cmd/internal/server"
	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/gate"
)

// ModuleSettings are the filter_config of plangate's filter inside Envoy. They are
// the flags of plangate serve, without their dashes, and a declaration.
type ModuleSettings struct {
	// Declared is what the rest of Envoy's config supplies.
	Declared *gate.Declaration

	args    []string
	command serveCommand
}

// onlyForService has the starts of the flags that mean nothing inside Envoy.
var onlyForService = []string{"grpc", "drain", "finish", "connection-age", "domain", "descriptors", "traces"}

var errSettingsForm = errors.New("filter_config must be a google.protobuf.Struct with " + door.DeclarationKey +
	"; plangate envoy --door module writes one")

// ParseModuleSettings reads a JSON object. As for a flag, a setting that is left
// out comes from its PLANGATE_ variable.
func ParseModuleSettings(text []byte) (*ModuleSettings, error) {
	var fields map[string]json.RawMessage
	err := json.Unmarshal(text, &fields)
	if err != nil || fields[door.DeclarationKey] == nil {
		return nil, errSettingsForm
	}
	settings := &ModuleSettings{Declared: gate.ParseDeclaration(plainText(fields[door.DeclarationKey]))}
	delete(fields, door.DeclarationKey)

	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if slices.ContainsFunc(onlyForService, func(start string) bool { return strings.HasPrefix(name, start) }) {
			return nil, fmt.Errorf("filter_config: %s is for plangate serve, and has no use inside Envoy", name)
		}
		settings.args = append(settings.args, "--"+name+"="+plainText(fields[name]))
	}
	parser := kong.Must(&settings.command, kong.DefaultEnvars("PLANGATE"), kong.NoDefaultHelp())
	_, err = parser.Parse(settings.args)
	if err != nil {
		return nil, fmt.Errorf("filter_config: %w", err)
	}
	// Envoy's own listeners often have the service's default port.
	if fields["admin"] == nil && os.Getenv("PLANGATE_ADMIN") == "" {
		settings.command.Admin = ""
	}
	return settings, nil
}

// plainText returns a JSON string without its quotes, and any other value as it is written.
func plainText(value json.RawMessage) string {
	var text string
	err := json.Unmarshal(value, &text)
	if err != nil {
		return string(value)
	}
	return text
}

// ServerID is the same for all settings that describe the same server.
func (s *ModuleSettings) ServerID() string { return fmt.Sprintf("%q", s.args) }

// Check says why Start would fail, as far as that shows without a port or a connection.
func (s *ModuleSettings) Check() error { return server.CheckModule(s.command.Config) }

// Start starts the server, which writes its log to stderr.
func (s *ModuleSettings) Start(stderr io.Writer) (*server.Module, error) {
	return server.StartModule(s.command.Config, s.command.logger(&console{err: stderr}))
}
