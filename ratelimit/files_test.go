package ratelimit

import (
	"path/filepath"
	"testing"
	"time"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/plangate/plangate/internal/load"
	"github.com/plangate/plangate/internal/testenv"
	"github.com/plangate/plangate/ratelimit/descriptors"
	"github.com/plangate/plangate/store/memstore"
)

const file = `
domain: d
descriptors:
  - {key: a, rate_limit: {name: n, unit: minute, requests_per_unit: 5}, metadata: {first: a, both: {a: 1}}}
  - {key: b, rate_limit: {unit: week, requests_per_unit: 3}, metadata: {first: b, both: {b: [true, "2", " ${X} "]}}, detailed_metric: true}
  - {key: c, rate_limit: {unit: 15min, requests_per_unit: 0}, quota_mode: true, metadata: {failed: c}}
  - {key: u, rate_limit: {unlimited: true}}`

func withFiles(t testing.TB, options FilesOptions) *service {
	config, err := descriptors.Load(filepath.Dir(testenv.WriteFile(t, "d.yaml", file)), false)
	if err != nil {
		t.Fatal(err)
	}
	counters := memstore.New(memstore.Options{Clock: func() time.Time { return time.Unix(1e9, 1e8) }})
	limiter := descriptors.New(counters, descriptors.Options{Namespace: func() string { return "n" }, Log: zap.NewNop()})
	limiter.SetConfig(config)
	s := newService(t)
	options.Log = zap.NewNop()
	s.Files = NewFiles(limiter, options)
	return s
}

func (s *service) expect(t *testing.T, request, reply string) {
	t.Helper()
	var want rlsv3.RateLimitResponse
	if got, err := s.ask(t, request), protojson.Unmarshal([]byte(reply), &want); err != nil || !proto.Equal(got, &want) {
		t.Errorf("%s: %v\n%v", request, err, protojson.Format(got))
	}
}

const everyField = `{"domain": "d", "hitsAddend": 2, "descriptors": [{"entries": [{"key": "u"}]}, {"entries": [{"key": "a", "value": "1"}]}, {},
	{"entries": [{"key": "b"}], "hitsAddend": "9", "isNegativeHits": true}, {"entries": [{"key": "x"}], "limit": {"requestsPerUnit": 4, "unit": "MONTH"}}]}`

func TestFilesGiveAStatusForEachDescriptor(t *testing.T) {
	s := withFiles(t, FilesOptions{Headers: []string{"l", "r", "s"}})
	s.expect(t, everyField, `{"overallCode": "OK", "statuses": [{"code": "OK", "limitRemaining": 4294967295},
		{"code": "OK", "currentLimit": {"name": "n", "requestsPerUnit": 5, "unit": "MINUTE"}, "limitRemaining": 3, "durationUntilReset": "20s"}, {"code": "OK"},
		{"code": "OK", "currentLimit": {"requestsPerUnit": 3, "unit": "WEEK"}, "limitRemaining": 3, "durationUntilReset": "339200s"},
		{"code": "OK", "currentLimit": {"requestsPerUnit": 4, "unit": "MONTH"}, "limitRemaining": 2, "durationUntilReset": "512000s"}],
		"responseHeadersToAdd": [{"key": "l", "value": "4"}, {"key": "r", "value": "2"}, {"key": "s", "value": "512000"}]}`)
	s.expect(t, `{"domain": "d", "descriptors": [{"entries": [{"key": "c"}]}, {"entries": [{"key": "b"}], "hitsAddend": "4"}]}`, `{"overallCode": "OVER_LIMIT", "statuses": [
		{"code": "OVER_LIMIT", "currentLimit": {}, "durationUntilReset": "800s"},
		{"code": "OVER_LIMIT", "currentLimit": {"requestsPerUnit": 3, "unit": "WEEK"}, "durationUntilReset": "339200s"}],
		"responseHeadersToAdd": [{"key": "l", "value": "3"}, {"key": "r", "value": "0"}, {"key": "s", "value": "339200"}]}`)
	s.expect(t, `{"domain": "d", "descriptors": [{"limit": {"requestsPerUnit": 4294967295, "unit": "SECOND"}, "hitsAddend": "0"}]}`, `{"overallCode": "OK", "statuses": [
		{"code": "OK", "currentLimit": {"requestsPerUnit": 4294967295, "unit": "SECOND"}, "limitRemaining": 4294967295, "durationUntilReset": "1s"}]}`)
	s.expect(t, `{"domain": "other", "descriptors": [{"entries": [{"key": "c"}]}, {}]}`, `{"overallCode": "OK", "statuses": [{"code": "OK"}, {"code": "OK"}]}`)
	if got := s.ask(t, `{"domain": "plangate", "descriptors": [{`+keyEntry+`}]}`); got.GetStatuses()[0].GetLimitRemaining() != 9 {
		t.Errorf("the policy's domain: %v", got)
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
		load.Descriptors(nil, "d", make([][]string, 100_000)...),
	} {
		if _, err := s.handle(t.Context(), message); status.Code(err) != codes.InvalidArgument {
			t.Errorf("%.80q: %v", message, err)
		}
	}
}

func FuzzFiles(f *testing.F) {
	s := withFiles(f, FilesOptions{Metadata: true, Headers: []string{"l", "r", "s"}})
	f.Add(marshal(f, everyField))
	f.Add(load.Descriptors(nil, "d", []string{"b", "\xff"}))
	f.Fuzz(func(t *testing.T, message []byte) {
		reply, err := s.handle(t.Context(), message)
		if err != nil && status.Code(err) != codes.InvalidArgument || proto.Unmarshal(reply, new(rlsv3.RateLimitResponse)) != nil {
			t.Errorf("%v, or Envoy could not read the reply %x", err, reply)
		}
	})
}

func BenchmarkFiles(b *testing.B) {
	s := withFiles(b, FilesOptions{})
	message := load.Descriptors(nil, "d", []string{"a", "caller"}, []string{"c", "caller"}, []string{"u", "caller"})
	b.ReportAllocs()
	for b.Loop() {
		if _, err := s.handle(b.Context(), message); err != nil {
			b.Fatal(err)
		}
	}
}
