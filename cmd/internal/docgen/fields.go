package main

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/plangate/plangate/schema"
)

// shape is what the tables need of a JSON Schema. It is read as YAML, whose nodes keep the fields' order.
type shape struct {
	Description string           `yaml:"description"`
	Ref         string           `yaml:"$ref"`
	Properties  properties       `yaml:"properties"`
	Required    []string         `yaml:"required"`
	AnyOf       []shape          `yaml:"anyOf"`
	Definitions map[string]shape `yaml:"definitions"`
}

type property struct {
	name string
	shape
}

type properties []property

// UnmarshalYAML implements yaml.Unmarshaler.
func (p *properties) UnmarshalYAML(node *yaml.Node) error {
	for pair := range slices.Chunk(node.Content, 2) {
		next := property{name: pair[0].Value}
		err := pair[1].Decode(&next.shape)
		if err != nil {
			return err
		}
		*p = append(*p, next)
	}
	return nil
}

// fieldTable has the fields of one of the definitions in the policy's schema, or with "" those of the top level.
func fieldTable(definition string) (table, error) {
	var root shape
	err := yaml.Unmarshal(schema.Policy, &root)
	if err != nil {
		return table{}, err
	}
	described := root
	if definition != "" {
		described = root.Definitions[definition]
	}
	t := newTable("Field", "Meaning")
	return t, addFields(&t, "", described, root.Definitions)
}

// addFields adds a row for each field. One that is a map with no definition of its own is followed by its fields.
func addFields(t *table, prefix string, parent shape, definitions map[string]shape) error {
	for _, form := range parent.AnyOf {
		err := addFields(t, prefix, form, definitions)
		if err != nil {
			return err
		}
	}
	for _, field := range parent.Properties {
		meaning := field.Description
		if meaning == "" {
			meaning = definitions[strings.TrimPrefix(field.Ref, "#/definitions/")].Description
		}
		if meaning == "" {
			return fmt.Errorf("the schema does not describe %s%s", prefix, field.name)
		}
		if slices.Contains(parent.Required, field.name) {
			meaning += " Required."
		}
		t.add(code(prefix+field.name), prose(meaning))
		err := addFields(t, prefix+field.name+".", field.shape, definitions)
		if err != nil {
			return err
		}
	}
	return nil
}
