package testenv

import (
	"errors"
	"io"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"
)

// Manifest reads the last document of a kind from a YAML stream, as it is the
// last that kubectl apply leaves in force.
func Manifest[T any](t testing.TB, stream, kind string) (manifest T) {
	t.Helper()
	var last *yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(stream)); ; {
		var document yaml.Node
		var head struct{ Kind string }
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		err = errors.Join(err, document.Decode(&head))
		if err != nil {
			t.Fatal(err)
		}
		if head.Kind == kind {
			last = &document
		}
	}
	if last == nil {
		t.Fatalf("there is no %s in:\n%s", kind, stream)
	}
	err := last.Decode(&manifest)
	if err != nil {
		t.Fatal(err)
	}
	return manifest
}
