package plans

import (
	"errors"
	"strings"

	"github.com/plangate/plangate/internal/pathmatch"
	"github.com/plangate/plangate/internal/yamlread"
	"github.com/plangate/plangate/plans/parsed"
)

// readAllow returns nil for a value that narrows nothing.
func readAllow(v yamlread.Value, level parsed.Level) *parsed.Access {
	f := v.Fields("models", "paths", "methods", "origins", "addresses")
	lists := parsed.AllowLists{
		Models:    readEach(f.Get("models"), parseModelPattern),
		Paths:     readEach(f.Get("paths"), pathmatch.Compile),
		Methods:   readMethods(f.Get("methods")),
		Origins:   readEach(f.Get("origins"), parsed.ParseOrigin),
		Addresses: readEach(f.Get("addresses"), parsePrefix),
	}
	if len(lists.Models)+len(lists.Paths)+len(lists.Methods)+len(lists.Origins)+len(lists.Addresses) == 0 {
		return nil
	}
	return parsed.NewAccess(level, lists)
}

// noteAllow records what an allow of the policy's own needs of Envoy. It may be nil.
func (l *loader) noteAllow(access *parsed.Access) {
	if access == nil {
		return
	}
	l.policy.NamesModels = l.policy.NamesModels || len(access.Models) > 0
	l.policy.namesMethods = l.policy.namesMethods || len(access.Methods) > 0
	l.origins = append(l.origins, access.Origins...)
}

func parseModelPattern(text string) (string, error) {
	if strings.Contains(text, ",") {
		return "", errors.New("list several models as [a, b]")
	}
	return text, nil
}
