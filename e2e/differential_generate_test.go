//go:build peer

package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	commonv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	rlsconf "github.com/envoyproxy/go-control-plane/ratelimit/config/ratelimit/v3"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// A flavour is what a generated domain has beyond the common features. They are
// apart because together they meet faults of the peer: its metric options lose a
// rule's metadata, and its keys let distinct descriptors collide.
type flavour int

const (
	// withMetadata and withMetricOptions have quotas.
	withMetadata flavour = iota
	withMetricOptions
	// withUnderscores has a key that reads like another key and its value.
	withUnderscores
	// withOverrides has one unit, and neither shadows nor quotas.
	withOverrides
	generatedFlavours
	// published is a config that was read, not generated.
	published
)

func (f flavour) hasQuotas() bool { return f == withMetadata || f == withMetricOptions }

// hasEqualMetrics is false where plangate means to name or count series differently.
func (f flavour) hasEqualMetrics() bool { return f != withUnderscores && f != withOverrides }

// shadowPrefix starts the name of every shadow limit.
const shadowPrefix = "shadow"

// generator makes one domain's file and calls.
type generator struct {
	*rand.Rand
	domain  string
	flavour flavour
	unit    typev3.RateLimitUnit
	// config is the domain as JSON.
	config []byte
	// paths lead to the file's descriptors, as keys and values in turn.
	paths [][]string
}

type fileFields = map[string]any

func pick[T any](g *generator, items ...T) T { return items[g.IntN(len(items))] }

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g *generator) key() string {
	if g.flavour == withUnderscores {
		return pick(g, "k", "m", "k_a")
	}
	return pick(g, "k", "m", "K")
}

// file is JSON, which is also YAML and the JSON form of an xDS resource.
func (g *generator) file() []byte {
	g.unit = typev3.RateLimitUnit(1 + g.IntN(6))
	text, _ := json.Marshal(fileFields{"domain": g.domain, "descriptors": g.level(nil)})
	return text
}

func (g *generator) level(path []string) (descriptors []fileFields) {
	taken := map[string]bool{}
	for range 6 - len(path) {
		key := g.key()
		value := pick(g, "", "", "", "a", "b", "ab", "a*", "*b", "a*b", "*", "*/*", "a*b*b")
		joined := strings.TrimSuffix(key+"_"+value, "_")
		if taken[joined] {
			continue
		}
		taken[joined] = true
		d := fileFields{"key": key, "value": value}
		path := append(slices.Clip(path), key, value)
		g.paths = append(g.paths, path)
		d["share_threshold"] = strings.Contains(value, "*") && g.flavour != withUnderscores && g.oneIn(2)
		d["detailed_metric"] = g.flavour == withMetricOptions && g.oneIn(3)
		d["value_to_metric"] = g.flavour == withMetricOptions && g.oneIn(3)
		shadow := g.flavour != withOverrides && g.oneIn(8)
		d["shadow_mode"] = shadow
		d["quota_mode"] = g.flavour.hasQuotas() && g.oneIn(4)
		if !g.oneIn(6) {
			d["rate_limit"] = g.limit(shadow)
		}
		if g.flavour == withMetadata && g.oneIn(2) {
			d["metadata"] = fileFields{pick(g, "x", "y"): pick[any](g, 1, 2.5, "3", true, nil, " ${X} ", []any{1, "a"}, fileFields{pick(g, "p", "q"): g.IntN(9)})}
		}
		if len(path) < 6 && g.oneIn(2) {
			d["descriptors"] = g.level(path)
		}
		descriptors = append(descriptors, d)
	}
	return descriptors
}

func (g *generator) limit(shadow bool) fileFields {
	name := pick(g, "", "", "one", "two")
	if shadow {
		name = shadowPrefix + name
	}
	limit := fileFields{
		"name":              name,
		"unit":              pick(g, "SECOND", "MINUTE", "HOUR", "DAY", "WEEK", "MONTH", "YEAR"),
		"requests_per_unit": pick(g, 0, 2, 3, 5, 5, 8, 8, 13, 20, 1<<32-1),
	}
	if g.flavour == withOverrides {
		limit["unit"] = g.unit.String()
	}
	if g.oneIn(10) {
		limit = fileFields{"name": name, "unlimited": true}
	}
	other := pick(g, "one", "two", shadowPrefix)
	if other != name && g.oneIn(5) {
		limit["replaces"] = []fileFields{{"name": other}}
	}
	return limit
}

// addPaths notes the paths to the descriptors of a config that was not generated.
func (g *generator) addPaths(parent []string, descriptors []*rlsconf.RateLimitDescriptor) {
	for _, d := range descriptors {
		path := append(slices.Clip(parent), d.GetKey(), d.GetValue())
		g.paths = append(g.paths, path)
		g.addPaths(path, d.GetDescriptors())
	}
}

func (g *generator) call() *rlsv3.RateLimitRequest {
	request := &rlsv3.RateLimitRequest{Domain: g.domain, HitsAddend: pick[uint32](g, 0, 0, 0, 1, 2)}
	if g.oneIn(50) {
		request.Domain = pick(g, "", strings.ToUpper(g.domain))
	}
	for range pick(g, 1, 1, 2, 2, 2, 3, 3, 4, 5, g.IntN(2)) {
		d := g.descriptor()
		isRepeat := slices.ContainsFunc(request.GetDescriptors(), func(other *commonv3.RateLimitDescriptor) bool {
			return fmt.Sprint(other.GetEntries()) == fmt.Sprint(d.GetEntries())
		})
		// Equal quotas are one group, which older commits of the peer do not know.
		if !isRepeat || !g.flavour.hasQuotas() {
			request.Descriptors = append(request.Descriptors, d)
		}
	}
	return request
}

// descriptor mostly follows a path of the file.
func (g *generator) descriptor() *commonv3.RateLimitDescriptor {
	d := new(commonv3.RateLimitDescriptor)
	path := pick(g, g.paths...)
	if g.oneIn(10) {
		path = append(slices.Clip(path), g.key(), "")[:2*g.IntN(len(path)/2+2)]
	}
	for i := 0; i < len(path); i += 2 {
		key, value := path[i], path[i+1]
		if g.oneIn(15) {
			key = g.key()
		}
		switch {
		case value == "" || g.oneIn(10):
			value = pick(g, "", "a", "b", "A", "abb", "c", "c", "c", "c:d", "192.0.2.1")
		case g.flavour == withOverrides || !g.oneIn(10):
			value = strings.ReplaceAll(value, "*", pick(g, "", "c", "c", "b/"))
		}
		d.Entries = append(d.Entries, &commonv3.RateLimitDescriptor_Entry{Key: key, Value: value})
	}
	if g.oneIn(5) {
		d.HitsAddend = wrapperspb.UInt64(pick[uint64](g, 0, 0, 1, 2, 4))
	}
	if g.flavour == withOverrides && g.oneIn(3) {
		d.Limit = &commonv3.RateLimitDescriptor_RateLimitOverride{RequestsPerUnit: pick[uint32](g, 1, 4, 10, 30), Unit: g.unit}
	}
	return d
}
