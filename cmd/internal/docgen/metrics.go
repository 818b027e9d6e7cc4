package main

import (
	"io/fs"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
)

// Metrics are read from the source, as a running server shows only those that its flags and traffic have made.
var (
	// metric finds a metric's name, and then its help, which ends with a full stop. The labels
	// are a list of strings: the argument before the metric's options, or the one after them.
	metric = regexp.MustCompile(`(?:\[\]string\{([^}]*)\}, counters\.Metric\{\s*)?(?:Name:\s+)?"(plangate_\w+)",\s+(?:Help:\s+)?"([^"]+\.)"` +
		`(?:[^})]*\}, \[\]string\{([^}]*)\})?`)
	quoted = regexp.MustCompile(`"(\w+)"`)
)

// metricTable has each of plangate's own metrics.
func metricTable(repository fs.FS) (table, error) {
	t := newTable("Metric", "Meaning")
	err := fs.WalkDir(repository, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && path != "." && entry.IsDir() && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := fs.ReadFile(repository, path)
		for _, found := range metric.FindAllStringSubmatch(string(source), -1) {
			name, help, labels := found[2], found[3], found[1]+found[4]
			if labels != "" {
				name += "{" + quoted.ReplaceAllString(labels, "$1") + "}"
			}
			t.add(code(name), prose(help))
		}
		return err
	})
	t.sort()
	return t, err
}

// alertTable has each of the bundled alerts.
func alertTable(repository fs.FS) (table, error) {
	content, err := fs.ReadFile(repository, "deploy/prometheus/alerts.yml")
	if err != nil {
		return table{}, err
	}
	var file struct {
		Groups []struct {
			Rules []struct {
				Alert  string            `yaml:"alert"`
				Labels map[string]string `yaml:"labels"`
			} `yaml:"rules"`
		} `yaml:"groups"`
	}
	err = yaml.Unmarshal(content, &file)
	if err != nil {
		return table{}, err
	}
	bySeverity := map[string][]string{}
	for _, group := range file.Groups {
		for _, rule := range group.Rules {
			severity := rule.Labels["severity"]
			bySeverity[severity] = append(bySeverity[severity], rule.Alert)
		}
	}
	t := newTable("Severity", "Alerts")
	for _, severity := range sortedKeys(bySeverity) {
		t.add(severity, code(bySeverity[severity]...))
	}
	return t, nil
}
