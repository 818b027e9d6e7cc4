package descriptors

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/plangate/plangate/internal/yamlread"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
)

// maxDepth bounds nesting, and so ends an alias that holds itself.
const maxDepth = 32

// Load reads every file in and under a folder, but for names that start with "."
// or end with "~". With merge, several files may have one domain. Faults in the
// files come as plans.Problems.
func Load(dir string, merge bool) (*Config, error) {
	l := loader{config: &Config{domains: map[string]*domain{}}, merge: merge, origins: map[string]string{}}
	switch err := l.readFolder(dir); {
	case err != nil:
		return nil, err
	case len(l.problems) > 0:
		return nil, l.problems
	case len(l.config.domains) == 0:
		return nil, fmt.Errorf("there are no descriptor files in %s", dir)
	}
	return l.config, nil
}

// loader builds a Config, and carries on past problems so as to find them all.
type loader struct {
	config   *Config
	merge    bool
	problems plans.Problems
	// origins has the first file of each domain.
	origins map[string]string

	// These are of the file being read.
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
		path := filepath.Join(dir, entry.Name())
		info, err := os.Stat(path)
		switch {
		case err != nil:
		case info.IsDir():
			err = l.readFolder(path)
		case !info.Mode().IsRegular() || info.Size() > plans.MaxFileSize:
			err = fmt.Errorf("%s: expected a regular file of at most %d MiB", path, plans.MaxFileSize>>20)
		default:
			err = l.readFile(path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) readFile(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	file, root := yamlread.Parse(path, data)
	l.fileName = path
	f := l.fields(root, "domain", "descriptors")
	name := literal(f.Get("domain"))
	switch l.domain = l.config.domains[name]; {
	case name == "":
		if l.domain = new(domain); !f.Misspelt {
			root.Errorf("the file needs a domain")
		}
	case l.domain == nil:
		l.domain = &domain{name: name, digest: digestText(name)}
		l.config.domains[name], l.origins[name] = l.domain, path
	case !l.merge:
		f.Get("domain").Errorf("the domain %q is also in %s; to join the files, add --descriptors-merge", name, l.origins[name])
		l.domain = new(domain)
	}
	l.readChildren(&l.domain.root, nil, f.Get("descriptors"))
	var problems plans.Problems
	errors.As(file.Err(), &problems)
	for i, problem := range problems {
		// A value that is read twice reports its fault twice.
		if !slices.Contains(problems[:i], problem) {
			l.problems = append(l.problems, problem)
		}
	}
	return nil
}

func (l *loader) readChildren(parent *node, path []*node, list yamlread.Value) {
	for _, v := range list.List() {
		if len(path) == maxDepth {
			v.Errorf("descriptors nest at most %d deep", maxDepth)
			return
		}
		f := l.fields(v, "key", "value", "rate_limit", "descriptors", "shadow_mode", "quota_mode", "share_threshold",
			"detailed_metric", "value_to_metric", "metadata")
		n := &node{
			Entry:  Entry{literal(f.Get("key")), literal(f.Get("value"))},
			shared: flag(f.Get("share_threshold")), valueToMetric: flag(f.Get("value_to_metric")),
		}
		if n.Key == "" {
			if !f.Misspelt {
				v.Errorf("a descriptor needs a key")
			}
			continue
		}
		parent.adopt(n, v)
		path := append(slices.Clip(path), n)
		if n.rule = l.readRule(f); n.rule != nil {
			l.domain.add(n.rule, path)
		} else if isNull(f.Get("rate_limit")) && (flag(f.Get("shadow_mode")) || flag(f.Get("quota_mode"))) {
			l.warn(v, "shadow_mode and quota_mode need a rate_limit beside them; nested descriptors do not inherit them")
		}
		l.readChildren(n, path, f.Get("descriptors"))
	}
}

func (n *node) adopt(child *node, at yamlread.Value) {
	joined := child.joined()
	if n.children == nil {
		n.children = map[string]*node{}
	}
	if n.children[joined] != nil {
		at.Errorf("an earlier descriptor at this level has the same key and value")
	}
	n.children[joined] = child
	if strings.Contains(joined, "*") {
		child.pattern = bytes.Split([]byte(joined), []byte("*"))
		n.wildcards = append(n.wildcards, child)
	} else if child.shared {
		at.Errorf("share_threshold needs a value with * in it")
	}
}

func (d *domain) add(r *rule, path []*node) {
	r.path, r.class, r.valuesInMetric = path, store.Pinned, r.detailedMetric
	for _, n := range path {
		if open := n.Value == "" || n.pattern != nil; open && !n.shared {
			r.class, r.valuesInMetric = store.ByAnyone, r.valuesInMetric || n.valueToMetric
		}
	}
	r.keysDigest = digestKeys(d.name, r.entries())
	if d.rules = append(d.rules, r); r.limits != nil {
		d.salt(r)
	}
}

// salt names a rule's counters by its keys.
func (d *domain) salt(r *rule) {
	if d.idOwners == nil {
		d.idOwners = map[uint32]string{}
	}
	list := r.limits.terms.Limits
	for i := range list {
		list[i].Salt = saltOf(r.keysDigest)
		if owner, taken := d.idOwners[list[i].ID()]; !taken {
			d.idOwners[list[i].ID()] = r.keysDigest
		} else if owner != r.keysDigest {
			r.apart = true
		}
	}
	r.limits = newLimits(list...)
}

// entries is the rule's path as the files have it.
func (r *rule) entries() []Entry {
	entries := make([]Entry, len(r.path))
	for i, n := range r.path {
		entries[i] = n.Entry
	}
	return entries
}

// formatFields are accepted anywhere by envoyproxy/ratelimit, which ignores them
// where they mean nothing. Files in use rely on that.
var formatFields = []string{
	"domain", "descriptors", "key", "value", "rate_limit", "unit", "requests_per_unit", "unlimited", "name", "replaces",
	"shadow_mode", "quota_mode", "share_threshold", "detailed_metric", "value_to_metric", "metadata",
}

// fields reads a map, and warns of the format's fields that are out of place.
func (l *loader) fields(v yamlread.Value, known ...string) yamlread.Fields {
	if v.IsMap() {
		for _, pair := range v.Pairs() {
			if name := pair.Name.Raw(); slices.Contains(formatFields, name) && !slices.Contains(known, name) {
				l.warn(pair.Name, name+" has no effect here; check its indentation")
				known = append(known, name)
			}
		}
	}
	return v.Fields(known...)
}

func (l *loader) warn(at yamlread.Value, message string) {
	l.config.Warnings = append(l.config.Warnings, yamlread.Problem{File: l.fileName, Line: at.Line(), Message: message}.String())
}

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
