package ratelimit

import (
	"slices"
	"strings"
	"testing"
	"time"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"go.uber.org/zap"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/memstore"
)

func newService(t testing.TB) *service {
	policy, err := plans.Parse("p.yaml", []byte("headers: {x-left: '{remaining}'}\nplans: {p: {limits: 10/min}}\nkeys: {static: {key: k, plan: p, account: a}}"))
	if err != nil {
		t.Fatal(err)
	}
	counters := memstore.New(memstore.Options{Clock: func() time.Time { return time.Unix(1e9, 0) }})
	return &service{gate: gate.New(policy, counters, gate.Options{}), Options: Options{Domain: DefaultDomain, Log: zap.NewNop()}}
}

func marshal(t testing.TB, text string) []byte {
	var request rlsv3.RateLimitRequest
	err := protojson.Unmarshal([]byte(text), &request)
	if err != nil {
		t.Fatal(err)
	}
	message, _ := proto.Marshal(&request)
	return message
}

func (s *service) ask(t *testing.T, text string) *rlsv3.RateLimitResponse {
	t.Helper()
	var response rlsv3.RateLimitResponse
	reply, err := s.handle(t.Context(), marshal(t, text))
	if err != nil || proto.Unmarshal(reply, &response) != nil {
		t.Fatalf("%v: %x", err, reply)
	}
	return &response
}

const keyEntry = `"entries": [{"key": "api_key", "value": "k"}]`

func TestSeveralDescriptorsAreOneRequest(t *testing.T) {
	got := newService(t).ask(t, `{"domain": "plangate", "hitsAddend": 3, "descriptors": [{"entries": [{"key": "remote_address", "value": "192.0.2.1"}]}, {`+keyEntry+`}]}`)
	const status = `{"code": "OK", "currentLimit": {"name": "p/minute", "requestsPerUnit": 10, "unit": "MINUTE"}, "limitRemaining": 7, "durationUntilReset": "60s"}`
	var want rlsv3.RateLimitResponse
	err := protojson.Unmarshal([]byte(`{"overallCode": "OK", "statuses": [`+status+`,`+status+`], "responseHeadersToAdd": [{"key": "x-left", "value": "7"}],
		"requestHeadersToAdd": [{"key": "x-plangate-plan", "value": "p"}, {"key": "x-plangate-account", "value": "a"}, {"key": "x-plangate-key-id", "value": "26ac59419171850d"}],
		"dynamicMetadata": {"plan": "p", "account": "a", "key_id": "26ac59419171850d"}}`), &want)
	if err != nil || !proto.Equal(got, &want) {
		t.Errorf("%v: %v", err, got)
	}
}

func TestADescriptorsOwnHitsWinAndZeroOnlyAsks(t *testing.T) {
	s := newService(t)
	for _, step := range []struct{ hits, left string }{{"4", "6"}, {"0", "6"}, {"18446744073709551615", "6"}, {"1", "5"}} {
		got := s.ask(t, `{"domain": "plangate", "hitsAddend": 2, "descriptors": [{`+keyEntry+`, "hitsAddend": "`+step.hits+`"}]}`)
		if last := got.GetResponseHeadersToAdd(); last[len(last)-1].GetValue() != step.left {
			t.Errorf("after %s hits: %v", step.hits, got)
		}
	}
}

func TestWhatCannotBeCountedIsRefused(t *testing.T) {
	for want, request := range map[string]string{
		"the domain":       `{"domain": "typo", "descriptors": [{` + keyEntry + `}]}`,
		"is_negative_hits": `{"domain": "plangate", "descriptors": [{` + keyEntry + `, "isNegativeHits": true}]}`,
	} {
		got := newService(t).ask(t, request)
		if got.GetOverallCode() != rlsv3.RateLimitResponse_OVER_LIMIT || !strings.Contains(string(got.GetRawBody()), want) ||
			got.GetDynamicMetadata().GetFields()["status"].GetStringValue() != "503" {
			t.Errorf("%v", got)
		}
	}
}

func FuzzHandle(f *testing.F) {
	s := newService(f)
	f.Add(marshal(f, `{"domain": "plangate", "descriptors": [{`+keyEntry+`, "hitsAddend": "1"}]}`))
	f.Add([]byte("\x0a\x01\xff"))
	f.Fuzz(func(t *testing.T, message []byte) {
		reply, err := s.handle(t.Context(), message)
		if err == nil && proto.Unmarshal(reply, new(rlsv3.RateLimitResponse)) != nil {
			t.Errorf("Envoy could not read the reply %x", reply)
		}
	})
}

// FuzzDecode holds the decoder to the generated one, on all that the latter can read.
func FuzzDecode(f *testing.F) {
	f.Add(marshal(f, `{"domain": "d", "hitsAddend": 3, "descriptors": [{"entries": [{"key": "path", "value": "/é"}]}, {}]}`))
	f.Add(marshal(f, `{"descriptors": [{"entries": [{"key": "method", "value": "PUT"}], "hitsAddend": "0", "isNegativeHits": true}]}`))
	f.Fuzz(func(t *testing.T, message []byte) {
		var request rlsv3.RateLimitRequest
		if (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(message, &request) != nil {
			return
		}
		// Envoy writes each field once, as the generated code does.
		message, _ = proto.Marshal(&request)
		c := decode(message)
		defer c.release()
		r := &c.request
		got := decoded{c.domain, c.descriptors, r.Hits, r.Peek, c.refund, r.Target, r.Method, r.Host, c.ticket}
		if want := fromGenerated(&request); c.Malformed || got != want {
			t.Errorf("got  %+v\nwant %+v", got, want)
		}
	})
}

type decoded struct {
	domain                     string
	descriptors                int
	hits                       int64
	peek, refund               bool
	path, method, host, ticket string
}

func fromGenerated(request *rlsv3.RateLimitRequest) decoded {
	d := decoded{domain: request.GetDomain(), descriptors: len(request.GetDescriptors()), hits: int64(request.GetHitsAddend())}
	entries := map[string]string{}
	var ownHits []uint64
	for _, descriptor := range request.GetDescriptors() {
		for _, entry := range descriptor.GetEntries() {
			entries[entry.GetKey()] = entry.GetValue()
		}
		if descriptor.GetHitsAddend() != nil {
			ownHits = append(ownHits, descriptor.GetHitsAddend().GetValue())
		}
		d.refund = d.refund || descriptor.GetIsNegativeHits()
	}
	if ownHits != nil {
		d.hits = int64(min(slices.Max(ownHits), store.MaxCount+1))
		d.peek = d.hits == 0
	}
	d.path, d.method, d.host, d.ticket = entries["path"], entries["method"], entries["host"], entries[door.EntryTicket]
	return d
}
