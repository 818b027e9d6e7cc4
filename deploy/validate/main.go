// Command validate checks the manifests on its standard input without a cluster,
// against the API types of the projects that define them. It prints each object
// that passes.
//
// It is a module of its own, so that plangate does not depend on Kubernetes. The
// tests also take those projects' CRDs from the modules that it requires.
package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	yamlstream "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

func main() {
	err := eachDocument(os.Stdin, check)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// eachDocument visits the documents of a YAML stream as JSON, and joins their errors.
func eachDocument(stream io.Reader, visit func(document []byte) error) (faults error) {
	reader := yamlstream.NewYAMLReader(bufio.NewReader(stream))
	for {
		text, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return faults
		}
		if err != nil {
			return err
		}
		document, err := yaml.YAMLToJSONStrict(text)
		if err == nil && string(document) != "null" {
			err = visit(document)
		}
		faults = errors.Join(faults, err)
	}
}

func check(document []byte) error {
	var object metav1.PartialObjectMetadata
	err := yaml.Unmarshal(document, &object)
	if err != nil {
		return err
	}
	decodeStrictly, known := decoders[object.APIVersion+" "+object.Kind]
	if !known {
		return fmt.Errorf("unknown kind %s %s", object.APIVersion, object.Kind)
	}
	name := object.Kind + "/" + object.Name
	err = decodeStrictly(document)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	fmt.Println(name)
	return nil
}
