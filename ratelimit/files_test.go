package ratelimit

import (
	"cmp"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	commonv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/plangate/plangate/internal/testing/load"
	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/ratelimit/descriptors"
	"github.com/plangate/plangate/store/memstore"
)

const file = `
domain: d
descriptors:
  - {key: a, rate_limit: {name: n, unit: minute, requests_per_unit: 5}, metadata: {first: a, both: {a: 1}}}
  - {key: b, rate_limit: {unit: week, requests_per_unit: 3}, metadata: {first: b, both: {b: [true, "2", " ${X} "]}}, detailed_metric: true}
  - {key: c, rate_limit: {unit: 15min, requests_per_unit: 0}, quota_mode: true, metadata: {failed: c}}
  - key: backend_name
    descriptors:
      - key: model_name_override
        quota_mode: true
        rate_limit: {unit: day, requests_per_unit: 9}
        descriptors: [{key: tenant, quota_mode: true, rate_limit: {unit: day, requests_per_unit: 1}}]
  - {key: u, rate_limit: {unlimited: true}}`

func withFiles(t testing.TB, options FilesOptions) *service {
	config, err := descriptors.Load(filepath.Dir(testenv.WriteFile(t, "d.yaml", file)), descriptors.ReadOptions{})
	if err != nil {
		t.Fatal(err)
	}
	counters := memstore.New(memstore.Options{Clock: func() time.Time { return time.Unix(1e9, 1e8) }})
	metrics := descriptors.NewMetrics(prometheus.NewRegistry(), 0.8, nil)
	limiter := descriptors.New(counters, descriptors.Options{Namespace: "n", Metrics: metrics, Log: zap.NewNop()})
	limiter.SetConfig(config)
	s := newService(t)
	s.Files = NewFiles(limiter, options)
	return s
}

func (s *service) expect(t *testing.T, request, reply string) {
	t.Helper()
	var want rlsv3.RateLimitResponse
	err := protojson.Unmarshal([]byte(reply), &want)
	if err != nil {
		t.Fatal(err)
	}
	got := s.ask(t, request)
	if !proto.Equal(got, &want) {
		t.Errorf("%s:\n%v", request, protojson.Format(got))
	}
}

const everyField = `{"domain": "d", "hitsAddend": 2, "descriptors": [{"entries": [{"key": "u"}]}, {"entries": [{"key": "a", "value": "1"}]}, {},
	{"entries": [{"key": "b"}], "hitsAddend": "9", "isNegativeHits": true}, {"entries": [{"key": "x"}], "limit": {"requestsPerUnit": 4, "unit": "MONTH"}}]}`

func TestFilesGiveAStatusForEachDescriptor(t *testing.T) {
	s := withFiles(t, FilesOptions{ResponseHeaders: []string{"l", "r", "s"}})
	s.expect(t, everyField, `{"overallCode": "OK", "statuses": [{"code": "OK", "limitRemaining": 4294967295},
		{"code": "OK", "currentLimit": {"name": "n", "requestsPerUnit": 5, "unit": "MINUTE"}, "limitRemaining": 3, "durationUntilReset": "20s"}, {"code": "OK"},
		{"code": "OK", "currentLimit": {"requestsPerUnit": 3, "unit": "WEEK"}, "limitRemaining": 3, "durationUntilReset": "339200s"},
		{"code": "OK", "currentLimit": {"requestsPerUnit": 4, "unit": "MONTH"}, "limitRemaining": 2, "durationUntilReset": "512000s"}],
		"responseHeadersToAdd": [{"key": "l", "value": "4"}, {"key": "r", "value": "2"}, {"key": "s", "value": "512000"}]}`)
	s.expect(t, `{"domain": "d", "descriptors": [{"entries": [{"key": "c"}]}, {"entries": [{"key": "b"}], "hitsAddend": "4"}]}`, `{"overallCode": "OVER_LIMIT", "statuses": [
		{"code": "OVER_LIMIT", "currentLimit": {"unit": "MINUTE", "unitMultiplier": 15}, "durationUntilReset": "800s"},
		{"code": "OVER_LIMIT", "currentLimit": {"requestsPerUnit": 3, "unit": "WEEK"}, "durationUntilReset": "339200s"}],
		"responseHeadersToAdd": [{"key": "l", "value": "3"}, {"key": "r", "value": "0"}, {"key": "s", "value": "339200"}]}`)
	s.expect(t, `{"domain": "d", "descriptors": [{"limit": {"requestsPerUnit": 4294967295, "unit": "SECOND"}, "hitsAddend": "0"}]}`, `{"overallCode": "OK", "statuses": [
		{"code": "OK", "currentLimit": {"requestsPerUnit": 4294967295, "unit": "SECOND"}, "limitRemaining": 4294967295, "durationUntilReset": "1s"}]}`)
	s.expect(t, `{"domain": "other", "descriptors": [{"entries": [{"key": "c"}]}, {}]}`, `{"overallCode": "OK", "statuses": [{"code": "OK"}, {"code": "OK"}]}`)
	got := s.ask(t, `{"domain": "plangate", "descriptors": [{`+keyEntry+`}]}`)
	if got.GetStatuses()[0].GetLimitRemaining() != 9 {
		t.Errorf("the policy's domain: %v", got)
	}
}

func TestFilesRepeatAnOverridesUnitAndMultiplier(t *testing.T) {
	s := withFiles(t, FilesOptions{UnitHeaders: true, RequestHeaders: []string{"l", "r", "s"}})
	s.expect(t, `{"domain": "d", "descriptors": [
		{"entries": [{"key": "x"}], "limit": {"requestsPerUnit": 2, "unit": "SECOND", "unitMultiplier": 120}},
		{"entries": [{"key": "a", "value": "1"}]}, {"entries": [{"key": "a", "value": "2"}], "hitsAddend": 3}]}`,
		`{"overallCode": "OK", "statuses": [
		{"code": "OK", "currentLimit": {"requestsPerUnit": 2, "unit": "SECOND", "unitMultiplier": 120}, "limitRemaining": 1, "durationUntilReset": "80s"},
		{"code": "OK", "currentLimit": {"name": "n", "requestsPerUnit": 5, "unit": "MINUTE"}, "limitRemaining": 4, "durationUntilReset": "20s"},
		{"code": "OK", "currentLimit": {"name": "n", "requestsPerUnit": 5, "unit": "MINUTE"}, "limitRemaining": 2, "durationUntilReset": "20s"}],
		"responseHeadersToAdd": [
			{"key": "RateLimit-Limit-120Seconds", "value": "2"}, {"key": "RateLimit-Remaining-120Seconds", "value": "1"},
			{"key": "RateLimit-Limit-Minutes", "value": "5"}, {"key": "RateLimit-Remaining-Minutes", "value": "2"}],
		"requestHeadersToAdd": [{"key": "l", "value": "2"}, {"key": "r", "value": "1"}, {"key": "s", "value": "80"}]}`)
}

func TestFilesListTheBackendsThatHaveQuota(t *testing.T) {
	s := withFiles(t, FilesOptions{Metadata: true})
	passed := func(backends ...string) (names []string) {
		var all [][]string
		for _, backend := range backends {
			model := []string{"backend_name", backend, "model_name_override", "m"}
			all = append(all, model, append(model, "tenant", "ann"))
		}
		var request rlsv3.RateLimitRequest
		err := proto.Unmarshal(load.Descriptors(nil, "d", all...), &request)
		if err != nil {
			t.Fatal(err)
		}
		list := s.ask(t, protojson.Format(&request)).GetDynamicMetadata().GetFields()["passedBackends"].GetListValue()
		for _, backend := range list.GetValues() {
			fields := backend.GetStructValue().GetFields()
			names = append(names, fields["backend_name"].GetStringValue()+"/"+fields["model_name_override"].GetStringValue())
		}
		return names
	}
	got := [][]string{passed("a"), passed("a", "b", "c"), passed("a", "b", "c")}
	if fmt.Sprint(got) != "[[a/m] [b/m c/m] []]" {
		t.Error(got)
	}
}

func TestFilesMergeTheMetadataOfWhatPassed(t *testing.T) {
	s := withFiles(t, FilesOptions{Metadata: true})
	for _, step := range []struct{ descriptors, want string }{
		{`{"entries": [{"key": "a", "value": "1"}]}, {"entries": [{"key": "b"}], "hitsAddend": "0"}, {"entries": [{"key": "c"}]}`,
			`"descriptors": [{"entries": ["a=1"]}, {"entries": ["b="], "hitsAddend": 0}, {"entries": ["c="]}],
			"metadata": {"first": "a", "both": {"a": 1, "b": [true, "2", " ${X} "]}}`},
		{`{"entries": [{"key": "a"}]}`, `"descriptors": [{"entries": ["a="]}], "metadata": {"first": "a", "both": {"a": 1}}`},
	} {
		var want rlsv3.RateLimitResponse
		got := s.ask(t, `{"domain": "d", "hitsAddend": 1, "descriptors": [`+step.descriptors+`]}`).GetDynamicMetadata()
		err := protojson.Unmarshal([]byte(`{"dynamicMetadata": {"domain": "d", "hitsAddend": 1, `+step.want+`}}`), &want)
		if err != nil || !proto.Equal(got, want.GetDynamicMetadata()) {
			t.Errorf("%v: %v", err, protojson.Format(got))
		}
	}
}

func TestFilesRejectInvalidCalls(t *testing.T) {
	s := withFiles(t, FilesOptions{})
	for _, message := range [][]byte{
		marshal(t, `{"domain": "d"}`), marshal(t, `{"descriptors": [{}]}`), marshal(t, everyField)[:19],
		marshal(t, `{"domain": "d", "descriptors": [{"limit": {"requestsPerUnit": 1}}]}`),
		marshal(t, `{"domain": "d", "descriptors": [{"limit": {"unit": 99}}]}`),
		marshal(t, `{"domain": "d", "descriptors": [{"limit": {}}]}`),
		marshal(t, `{"domain": "d", "descriptors": [{"limit": {"unit": "DAY", "unitMultiplier": 0}}]}`),
		load.Descriptors(nil, "d", make([][]string, 100_000)...),
	} {
		_, err := s.handle(t.Context(), message)
		if status.Code(err) != codes.InvalidArgument {
			t.Errorf("%.80q: %v", message, err)
		}
	}
}

// FuzzFiles holds the door to the generated code: it must read a request alike, and
// write a reply that Envoy can read.
func FuzzFiles(f *testing.F) {
	names := []string{"l", "r", "s"}
	s := withFiles(f, FilesOptions{Metadata: true, UnitHeaders: true, ResponseHeaders: names, RequestHeaders: names})
	f.Add(marshal(f, everyField))
	f.Add(marshal(f, `{"domain": "d", "descriptors": [{"limit": {"requestsPerUnit": 1, "unit": "SECOND", "unitMultiplier": 30}}]}`))
	f.Add(marshal(f, `{"domain": "d", "descriptors": [{"limit": {"unit": -1}}, {"limit": {"unit": 7}, "hitsAddend": 0}]}`))
	f.Add(load.Descriptors(nil, "d", []string{"b", "\xff"}))
	f.Fuzz(func(t *testing.T, message []byte) {
		compareWithGeneratedDecoder(t, message)
		reply, err := s.handle(t.Context(), message)
		if err != nil && status.Code(err) != codes.InvalidArgument {
			t.Fatal(err)
		}
		err = proto.Unmarshal(reply, new(rlsv3.RateLimitResponse))
		if err != nil {
			t.Errorf("Envoy could not read the reply %x: %v", reply, err)
		}
	})
}

// compareWithGeneratedDecoder decodes a message as Envoy would write it, with each
// field once and none unknown.
func compareWithGeneratedDecoder(t *testing.T, message []byte) {
	var generated rlsv3.RateLimitRequest
	err := proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(message, &generated)
	if err != nil || len(generated.GetDescriptors()) > descriptors.MaxDescriptors {
		return
	}
	want := descriptors.Request{Domain: generated.GetDomain(), Hits: generated.GetHitsAddend()}
	for _, d := range generated.GetDescriptors() {
		want.Descriptors = append(want.Descriptors, descriptorOf(d))
	}
	message, err = proto.Marshal(&generated)
	if err != nil {
		t.Fatal(err)
	}
	var call filesCall
	err = call.decode(message)
	if err != nil {
		t.Fatal(err)
	}
	// The printed form does not tell an empty list from none.
	if fmt.Sprintf("%+v", call.request) != fmt.Sprintf("%+v", want) {
		t.Errorf("got  %+v\nwant %+v", call.request, want)
	}
}

func descriptorOf(generated *commonv3.RateLimitDescriptor) descriptors.Descriptor {
	d := descriptors.Descriptor{
		Hits:    generated.GetHitsAddend().GetValue(),
		HasHits: generated.GetHitsAddend() != nil,
		Refund:  generated.GetIsNegativeHits(),
	}
	for _, entry := range generated.GetEntries() {
		d.Entries = append(d.Entries, descriptors.Entry{Key: entry.GetKey(), Value: entry.GetValue()})
	}
	override := generated.GetLimit()
	if override == nil {
		return d
	}
	unit := descriptors.Units[rlsv3.RateLimitResponse_RateLimit_Unit(override.GetUnit()).String()]
	d.Override = descriptors.Override{Count: override.GetRequestsPerUnit(), Unit: cmp.Or(unit, unknownUnit), Multiplier: 1}
	if override.GetUnitMultiplier() != nil {
		d.Override.Multiplier = override.GetUnitMultiplier().GetValue()
	}
	return d
}

func BenchmarkFiles(b *testing.B) {
	s := withFiles(b, FilesOptions{})
	message := load.Descriptors(nil, "d", []string{"a", "caller"}, []string{"c", "caller"}, []string{"u", "caller"})
	b.ReportAllocs()
	for b.Loop() {
		_, err := s.handle(b.Context(), message)
		if err != nil {
			b.Fatal(err)
		}
	}
}
