package descriptors

import (
	"reflect"
	"strings"
	"testing"

	rlsconf "github.com/envoyproxy/go-control-plane/ratelimit/config/ratelimit/v3"
	"google.golang.org/protobuf/encoding/protojson"
)

func resource(t *testing.T, domain, descriptors string) *rlsconf.RateLimitConfig {
	t.Helper()
	r := new(rlsconf.RateLimitConfig)
	text := `{"name": "r", "domain": "` + domain + `", "descriptors": ` + descriptors + `}`
	err := protojson.Unmarshal([]byte(text), r)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestAResourceMeansWhatItsFileWould(t *testing.T) {
	// JSON is also YAML.
	const descriptors = `[
  {"key": "a", "value": "x*", "rate_limit": {"unit": "MONTH", "requests_per_unit": 2, "name": "n"}, "shadow_mode": true},
  {"key": "b", "descriptors": [{"key": "c", "quota_mode": true, "rate_limit": {"unit": "WEEK", "requests_per_unit": 1}}]},
  {"key": "u", "rate_limit": {"unlimited": true, "replaces": [{"name": "n"}]}}]`
	options := ReadOptions{Calendar: Calendar{RealMonths: true}}
	config, err := FromResources([]*rlsconf.RateLimitConfig{resource(t, "d", descriptors)}, options)
	if err != nil {
		t.Fatal(err)
	}
	asFile := loadWith(t, options.Calendar, " "+descriptors).View()
	if !reflect.DeepEqual(config.View(), asFile) {
		t.Errorf("got %+v\nwant %+v", config.View(), asFile)
	}

	var dump strings.Builder
	config.Dump(&dump)
	const want = `d.a_x*: unit=MONTH requests_per_unit=2, shadow_mode: true, quota_mode: false
d.b.c: unit=WEEK requests_per_unit=1, shadow_mode: false, quota_mode: true
d.u: unit=UNKNOWN requests_per_unit=0, shadow_mode: false, quota_mode: false
`
	if dump.String() != want {
		t.Error(dump.String())
	}
}

func TestAResourceAtFaultIsNamedWithTheCause(t *testing.T) {
	for descriptors, want := range map[string]string{
		`[{"key": "a", "descriptors": [{"value": "secret"}]}]`:                                `descriptor 1 (key "a"): descriptor 1 (key ""): a descriptor needs a key`,
		`[{"key": "a", "value": "secret"}, {"key": "a", "value": "secret"}]`:                  "same key and value",
		`[{"key": "a", "rate_limit": {}}]`:                                                    "needs a unit",
		`[{"key": "a", "rate_limit": {"unit": 99}}]`:                                          "needs a unit",
		`[{"key": "a", "rate_limit": {"unit": "DAY", "unlimited": true}}]`:                    "has no unit",
		`[{"key": "a", "rate_limit": {"unit": "DAY", "replaces": [{}]}}]`:                     "needs a name",
		`[{"key": "a", "rate_limit": {"name": "n", "replaces": [{"name": "n"}]}}]`:            "replace itself",
		strings.Repeat(`[{"key": "a", "descriptors": `, 33) + "[]" + strings.Repeat("}]", 33): "nest at most",
	} {
		_, err := FromResources([]*rlsconf.RateLimitConfig{resource(t, "d", descriptors)}, ReadOptions{})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v; want %q", descriptors, err, want)
		}
	}

	twice := []*rlsconf.RateLimitConfig{resource(t, "d", `[{"key": "a"}]`), resource(t, "d", `[{"key": "b"}]`)}
	_, err := FromResources(twice, ReadOptions{})
	if err == nil {
		t.Error("two resources had one domain")
	}
	_, err = FromResources(twice, ReadOptions{Merge: true})
	if err != nil {
		t.Error(err)
	}
	_, err = FromResources([]*rlsconf.RateLimitConfig{resource(t, "", "[]")}, ReadOptions{})
	if err == nil {
		t.Error("a resource had no domain")
	}
}
