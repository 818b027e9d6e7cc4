package main

import (
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/plangate/plangate/cmd/internal/admin"
)

// operation is one call in the OpenAPI description.
type operation struct {
	Summary   string `yaml:"summary"`
	Role      string `yaml:"x-role"`
	OtherRole string `yaml:"x-other-role"`
}

// routeTable has each call of the admin API, by path.
func routeTable() (table, error) {
	description, err := admin.OpenAPI()
	if err != nil {
		return table{}, err
	}
	var api struct {
		Paths map[string]map[string]operation `yaml:"paths"`
	}
	err = yaml.Unmarshal(description, &api)
	if err != nil {
		return table{}, err
	}
	t := newTable("Call", "Role", "Does")
	for _, path := range sortedKeys(api.Paths) {
		for _, method := range sortedKeys(api.Paths[path]) {
			call := api.Paths[path][method]
			roles := strings.Fields(call.Role + " " + call.OtherRole)
			t.add(code(strings.ToUpper(method)+" "+path), code(roles...), prose(call.Summary))
		}
	}
	return t, nil
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
