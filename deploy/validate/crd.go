package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// crdFile is a file of CustomResourceDefinitions in a module that go.mod requires.
type crdFile struct{ module, path string }

type definition struct {
	Spec struct {
		Group    string
		Names    struct{ Kind string }
		Versions []struct {
			Name   string
			Served bool
			Schema struct{ OpenAPIV3Schema json.RawMessage }
		}
	}
}

// validate checks a document against its kind's schema, without the rules in CEL.
func (f crdFile) validate(kind schema.GroupVersionKind, document []byte) error {
	text, err := f.schemaOf(kind)
	if err != nil {
		return err
	}
	source, sourceErr := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	value, valueErr := jsonschema.UnmarshalJSON(bytes.NewReader(document))
	compiler := jsonschema.NewCompiler()
	// OpenAPI 3.0 builds on this draft.
	compiler.DefaultDraft(jsonschema.Draft4)
	err = errors.Join(sourceErr, valueErr, compiler.AddResource("urn:crd", source))
	if err != nil {
		return err
	}
	compiled, err := compiler.Compile("urn:crd")
	if err != nil {
		return err
	}
	return compiled.Validate(value)
}

func (f crdFile) schemaOf(kind schema.GroupVersionKind) (found json.RawMessage, err error) {
	dir, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", f.module).Output()
	if err != nil {
		return nil, fmt.Errorf("finding %s: %w", f.module, err)
	}
	file, err := os.Open(filepath.Join(strings.TrimSpace(string(dir)), f.path))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	err = eachDocument(file, func(document []byte) error {
		var crd definition
		err := json.Unmarshal(document, &crd)
		for _, version := range crd.Spec.Versions {
			if version.Served && kind == (schema.GroupVersionKind{Group: crd.Spec.Group, Version: version.Name, Kind: crd.Spec.Names.Kind}) {
				found = version.Schema.OpenAPIV3Schema
			}
		}
		return err
	})
	if err == nil && found == nil {
		err = fmt.Errorf("%s serves no %s", f.module, kind)
	}
	return found, err
}
