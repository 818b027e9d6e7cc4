package envoy

import (
	"embed"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/template"
	"time"

	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/gate/message"
	"github.com/plangate/plangate/plans/parsed"
)

//go:embed templates
var templateFiles embed.FS

// The names of plangate's own parts of a config. Into knows its parts by them.
const (
	// ownPrefix starts the name of each filter and extension.
	ownPrefix      = "plangate."
	decideFilter   = ownPrefix + "decide"
	serviceCluster = "plangate"
	jwksCluster    = "plangate_jwks"
)

// constants are the names that the templates share with the code. A template
// writes one as {{ticketEntry}}.
var constants = map[string]string{
	"declarationKey":      door.DeclarationKey,
	"declarationMetadata": door.DeclarationMetadataKey,
	"moduleMetadataKey":   door.ModuleMetadataKey,
	"addressMetadata":     door.AddressKey,
	"peerMetadata":        door.PeerKey,
	"longestHold":         fmt.Sprint((parsed.MaxWait + door.AfterWait).Seconds(), "s"),
	"pendingHeader":       door.PendingHeader,
	"detailsAttribute":    door.DetailsAttribute,
	"forwardedForEntry":   door.EntryForwardedFor,
	"ticketEntry":         door.EntryTicket,
	"statusEntry":         door.EntryStatus,
	"flagsEntry":          door.EntryFlags,
	"grpcStatusEntry":     door.EntryGRPCStatus,
	"pathEntry":           string(parsed.FactPath),
	"methodEntry":         string(parsed.FactMethod),
	"hostEntry":           string(parsed.FactHost),
	"headerEntry":         string(parsed.Header),
	"responseHeaderEntry": string(parsed.ResponseHeader),
	"ticketKey":           door.MetadataTicket,
	"statusKey":           door.MetadataStatus,
	"meteredKey":          door.MetadataMetered,
	"planHeader":          message.PlanHeader,
	"wantsBodyKey":        door.MetadataWantsBody,
	"followKey":           door.MetadataFollow,
	"originKey":           door.MetadataCORSOrigin,
	"credentialsKey":      door.MetadataCORSCredentials,
	"claimsKey":           door.ClaimsKey,
	"failureKey":          door.FailureKey,
	"bodyFact":            string(parsed.FactBody),
	"ownHeaderPrefix":     parsed.OwnHeaderPrefix,
	"rateLimitNamespace":  RateLimit.namespace(),
	"decideFilter":        decideFilter,
	"serviceCluster":      serviceCluster,
	"jwksCluster":         jwksCluster,
}

// templates are parsed on first use. They are part of the program, so a fault in
// one is a bug, which panics.
var templates = sync.OnceValue(func() *template.Template {
	all := template.New("")
	functions := template.FuncMap{
		"quote":   strconv.Quote,
		"isName":  isName,
		"anyName": func(addresses []Address) bool { return slices.ContainsFunc(addresses, Address.IsName) },
		"seconds": seconds,
		// literal keeps Envoy from reading a "%" as the start of a format command.
		"literal": strings.NewReplacer("%", "%%").Replace,
		"indent":  indent,
		"item":    listItem,
		"text":    func(name string, data any) string { return execute(all, name, data) },
		// include renders another template on new lines, so that each is written from the margin.
		"include": func(columns int, name string, data any) string { return indent(columns, execute(all, name, data)) },
	}
	for name, value := range constants {
		functions[name] = func() string { return value }
	}
	return template.Must(all.Funcs(functions).ParseFS(templateFiles, "templates/*.tmpl", "templates/lua/*.lua"))
})

// render returns a template's text, without blank lines around it.
func render[Data any](name string, data Data) string { return execute(templates(), name, data) }

func execute[Data any](all *template.Template, name string, data Data) string {
	var text strings.Builder
	err := all.ExecuteTemplate(&text, name, data)
	if err != nil {
		panic(err)
	}
	return strings.TrimSpace(text.String())
}

// seconds writes a duration as Envoy reads one.
func seconds(d time.Duration) string { return strconv.FormatFloat(d.Seconds(), 'f', -1, 64) + "s" }

// indent starts a new line, and moves each line of the text to the right.
func indent(columns int, text string) string {
	var out strings.Builder
	for line := range strings.SplitSeq(text, "\n") {
		out.WriteString("\n")
		if line != "" {
			out.WriteString(strings.Repeat(" ", columns) + line)
		}
	}
	return out.String()
}

// listItem starts a new line, and writes a YAML map as an item of a list.
func listItem(columns int, text string) string {
	return indent(columns, "- ") + strings.TrimSpace(indent(columns+2, text))
}
