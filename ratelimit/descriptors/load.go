package descriptors

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/plangate/plangate/internal/yamlread"
	"github.com/plangate/plangate/plans"
)

// Load reads every file in and under a folder, except names that start with "."
// or end with "~". Faults in the files come as plans.Problems.
func Load(dir string, options ReadOptions) (*Config, error) {
	l := loader{builder: newBuilder(options)}
	err := l.readFolder(dir)
	if err != nil {
		return nil, err
	}
	if len(l.problems) > 0 {
		return nil, l.problems
	}
	return l.config, nil
}

// loader reads files. It carries on past a problem, so as to report them all.
type loader struct {
	builder
	problems plans.Problems

	// fileName and domain are those of the file being read.
	fileName string
	domain   *domain
}

func (l *loader) readFolder(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") || strings.HasSuffix(entry.Name(), "~") {
			continue
		}
		err := l.readPath(filepath.Join(dir, entry.Name()))
		if err != nil {
			return err
		}
	}
	return nil
}

// readPath reads a file or a folder, and follows links.
func (l *loader) readPath(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if info.IsDir() {
		return l.readFolder(path)
	}
	if !info.Mode().IsRegular() || info.Size() > plans.MaxFileSize {
		return fmt.Errorf("%s: expected a regular file of at most %d MiB", path, plans.MaxFileSize>>20)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	l.readFile(path, data)
	return nil
}

func (l *loader) readFile(path string, data []byte) {
	file, root := yamlread.Parse(path, data)
	l.fileName = path
	fields := l.fields(root, "domain", "descriptors")
	l.domain = l.readDomain(root, fields)
	l.readChildren(&l.domain.root, nil, fields.Get("descriptors"))

	var problems plans.Problems
	errors.As(file.Err(), &problems)
	for i, problem := range problems {
		// A value that is read twice reports its fault twice.
		if !slices.Contains(problems[:i], problem) {
			l.problems = append(l.problems, problem)
		}
	}
}

func (l *loader) readDomain(root yamlread.Value, fields yamlread.Fields) *domain {
	name := literal(fields.Get("domain"))
	if name == "" {
		if !fields.Misspelt {
			root.Errorf("the file needs a domain")
		}
		return new(domain)
	}
	d, err := l.openDomain(name, l.fileName)
	fields.Get("domain").Check(err)
	return d
}

// readChildren reads a list of descriptors. The path leads to their parent.
func (l *loader) readChildren(parent *node, path []*node, list yamlread.Value) {
	for _, descriptor := range list.List() {
		if len(path) == maxDepth {
			descriptor.Check(errTooDeep)
			return
		}
		l.readDescriptor(parent, path, descriptor)
	}
}

func (l *loader) readDescriptor(parent *node, path []*node, descriptor yamlread.Value) {
	fields := l.fields(descriptor, "key", "value", "rate_limit", "descriptors", "shadow_mode", "quota_mode",
		"share_threshold", "detailed_metric", "value_to_metric", "metadata")
	n := &node{
		Entry:          Entry{Key: literal(fields.Get("key")), Value: literal(fields.Get("value"))},
		shareThreshold: flag(fields.Get("share_threshold")),
		valueToMetric:  flag(fields.Get("value_to_metric")),
	}
	if n.Key == "" {
		if !fields.Misspelt {
			descriptor.Check(errNoKey)
		}
		return
	}
	descriptor.Check(parent.addChild(n))
	path = append(slices.Clip(path), n)
	if !isNull(fields.Get("rate_limit")) {
		l.readRule(fields, path)
	} else if flag(fields.Get("shadow_mode")) || flag(fields.Get("quota_mode")) {
		l.warn(descriptor, "shadow_mode and quota_mode need a rate_limit beside them; nested descriptors do not inherit them")
	}
	l.readChildren(n, path, fields.Get("descriptors"))
}

// formatFields are accepted anywhere by envoyproxy/ratelimit, which ignores them
// where they mean nothing. Files in use rely on that.
var formatFields = []string{
	"domain", "descriptors", "key", "value", "rate_limit", "unit", "requests_per_unit", "unlimited", "name", "replaces",
	"shadow_mode", "quota_mode", "share_threshold", "detailed_metric", "value_to_metric", "metadata",
}

// fields reads a map, and warns of the format's fields that are out of place.
func (l *loader) fields(v yamlread.Value, known ...string) yamlread.Fields {
	if !v.IsMap() {
		return v.Fields(known...)
	}
	for _, pair := range v.Pairs() {
		name := pair.Name.Raw()
		if slices.Contains(formatFields, name) && !slices.Contains(known, name) {
			l.warn(pair.Name, name+" has no effect here; check its indentation")
			known = append(known, name)
		}
	}
	return v.Fields(known...)
}

func (l *loader) warn(at yamlread.Value, message string) {
	warning := yamlread.Problem{File: l.fileName, Line: at.Line(), Message: message}
	l.config.Warnings = append(l.config.Warnings, warning.String())
}

// isNull reports whether a field is absent, or has no value.
func isNull(v yamlread.Value) bool { return !v.IsList() && len(v.List()) == 0 }

// literal is a scalar exactly as written: its case, spaces and ${…} all count.
func literal(v yamlread.Value) string {
	if v.IsMap() || v.IsList() {
		v.Errorf("expected a single value here, not a list or map; quote text that starts with { or [")
	}
	if isNull(v) {
		return ""
	}
	return v.Raw()
}

// flag also reads YAML 1.1's y and n, and takes an empty value for false.
func flag(v yamlread.Value) bool {
	if isNull(v) || strings.EqualFold(v.Raw(), "n") {
		return false
	}
	return strings.EqualFold(v.Raw(), "y") || v.Bool()
}
