package descriptors

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

func folder(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		err := os.MkdirAll(filepath.Dir(path), 0o700)
		if err != nil {
			t.Fatal(err)
		}
		err = os.WriteFile(path, []byte(content), 0o600)
		if err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestEachFaultIsNamedOnceWithItsLine(t *testing.T) {
	for descriptor, want := range map[string]string{
		"{value: v}":              "needs a key",
		"{key: a, key: b}":        "already on line 4",
		"{key: [a]}":              "single value",
		"{key: first}":            "same key and value",
		"{key: a, ratelimit: {}}": `did you mean "rate_limit"`,
		"{key: a, value: v, share_threshold: true}":                            "needs a value with *",
		"{key: a, shadow_mode: maybe}":                                         "true or false",
		"{key: a, rate_limit: {}}":                                             "needs a unit",
		"{key: a, rate_limit: {unit: fortnight}}":                              "unknown unit",
		"{key: a, rate_limit: {unit: day, unlimited: y}}":                      "has no unit",
		"{key: a, rate_limit: {unit: day, requests_per_unit: -1}}":             "from 0 to 4294967295",
		"{key: a, rate_limit: {unit: day, requests_per_unit: 4294967296}}":     "from 0 to 4294967295",
		"{key: a, rate_limit: {unit: day, name: n, replaces: [{name: n}]}}":    "replace itself",
		"{key: a, rate_limit: {unit: day, replaces: [{name: ''}]}}":            "needs a name",
		"{key: a, rate_limit: [{unit: day}, {unit: 24h}]}":                     "same unit and window",
		"{key: a, rate_limit: [{unit: day}, {unlimited: true}]}":               "no other beside it",
		"{key: a, rate_limit: {unit: day, burst: 5}}":                          "burst needs window: bucket",
		"{key: a, rate_limit: {unit: day, zone: Asia/Tokyo}}":                  "zone needs window: calendar",
		"{key: a, rate_limit: {unit: 30d, window: calendar}}":                  "a calendar window is one",
		"{key: a, rate_limit: {unit: day, window: rolling}}":                   "expected one of",
		"&loop {key: a, descriptors: [*loop]}":                                 "nest at most",
		"{key: a, rate_limit: {unlimited: true}, metadata: &loop {in: *loop}}": "nests at most",
	} {
		_, err := Load(folder(t, map[string]string{"d.yaml": "domain: d\ndescriptors:\n- key: first\n- " + descriptor}), ReadOptions{})
		if err == nil || strings.Count(err.Error(), want) != 1 || !strings.Contains(err.Error(), "d.yaml:4: ") {
			t.Errorf("%s: %v; want %q", descriptor, err, want)
		}
	}
}

func TestAFolderIsReadAsKubernetesMountsIt(t *testing.T) {
	const a = "domain: d\ndescriptors: [{key: a, rate_limit: {unlimited: true}}]"
	const b = "domain: d\ndescriptors: [{key: b, rate_limit: {unlimited: true}}]"
	// Kubernetes mounts a ConfigMap as links into a hidden folder.
	dir := folder(t, map[string]string{"..data/a.yaml": a, "more/b": b, "more/b~": b, ".b.swp": "{"})
	err := os.Symlink("..data/a.yaml", filepath.Join(dir, "a.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	_, err = Load(dir, ReadOptions{})
	if err == nil || !strings.Contains(err.Error(), "--descriptors-merge") {
		t.Errorf("one domain in two files: %v", err)
	}
	config, err := Load(dir, ReadOptions{Merge: true})
	if err != nil || len(config.View()[0].Rules) != 2 {
		t.Errorf("merged: %v, %v", config, err)
	}
	for want, files := range map[string]map[string]string{
		"is empty": {"a": ""}, "needs a domain": {"a": "descriptors: []"}, "same key and value": {"a": a, "b": a},
	} {
		_, err := Load(folder(t, files), ReadOptions{Merge: true})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: %v; want %q", files, err, want)
		}
	}
}

func TestFilesAsPeopleWriteThem(t *testing.T) {
	want := load(t, "- {key: a, shadow_mode: true, rate_limit: {unit: day, requests_per_unit: 1000}}\n- {key: b, value: '007', "+hourly(16)+"}").View()
	config, err := Load(folder(t, map[string]string{"d.yaml": "\uFEFF" + strings.ReplaceAll(`---
Domain: d
descriptors:
  - key: a
    value: ~
    shadow_mode: Y
    quota_mode:
    rate_limit: {unit: DAY, requests_per_unit: 1_000}
  - key: b
    value: 007
    rate_limit:
      unit: hour
      requests_per_unit: 0x10
      shadow_mode: true
  - key: c
    rate_limit:
`, "\n", "\r\n")}), ReadOptions{})
	if err != nil || !reflect.DeepEqual(config.View(), want) {
		t.Fatalf("%v: %+v", err, config)
	}
	if len(config.Warnings) != 1 || !strings.Contains(config.Warnings[0], "d.yaml:14: shadow_mode has no effect here") {
		t.Errorf("warnings: %q", config.Warnings)
	}
}
