package ratelimit

import (
	"math"
	"strconv"
	"strings"
	"time"

	commonv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plangate/plangate/internal/wire"
	"github.com/plangate/plangate/ratelimit/descriptors"
)

func codeOf(allowed bool) uint64 {
	if allowed {
		return codeOK
	}
	return codeOverLimit
}

func wholeSeconds(d time.Duration) int64 { return int64((d + time.Second - 1) / time.Second) }

// encodeStatuses writes a RateLimitResponse with one status for each descriptor.
func encodeStatuses(allowed bool, all []descriptors.Descriptor) wire.Message {
	m := make(wire.Message, 0, 2+32*len(all)).Uint(responseCode, codeOf(allowed))
	for i := range all {
		s := &all[i].Status
		var status int
		m, status = m.Open(responseStatuses)
		if m = m.Uint(statusCode, codeOf(!s.Over)); s.Unlimited {
			m = m.Uint(statusRemaining, math.MaxUint32)
		} else if s.Limit != nil {
			m = addLimit(m, s.Limit, s.Remaining, wholeSeconds(s.Reset))
		}
		m = m.Close(status)
	}
	return m
}

// addHeaders describes the last descriptor that refuses, or else the first with
// the least remaining. 2^32-1 remaining stands for unlimited.
func addHeaders(m wire.Message, names []string, all []descriptors.Descriptor) wire.Message {
	var shown *descriptors.Status
	least := int64(math.MaxUint32)
	for i := range all {
		if s := &all[i].Status; s.Limit != nil && (s.Remaining < least || s.Over && !s.Quota) {
			shown, least = s, s.Remaining
		}
	}
	if shown == nil {
		return m
	}
	for i, value := range [...]int64{shown.Limit.Capacity(), shown.Remaining, wholeSeconds(shown.Reset)} {
		m = m.Pair(responseHeaders, names[i], strconv.FormatInt(value, 10))
	}
	return m
}

type structFields = map[string]*structpb.Value

func addFilesMetadata(m wire.Message, r *descriptors.Request) (wire.Message, error) {
	asked, passed := new(structpb.ListValue), structFields{}
	for i := range r.Descriptors {
		d := &r.Descriptors[i]
		if asked.Values = append(asked.Values, describeDescriptor(d)); d.Status.Limit != nil && !d.Status.Over {
			addMissing(passed, d.Status.Metadata.GetFields())
		}
	}
	fields := structFields{"domain": textValue(r.Domain), "descriptors": structpb.NewListValue(asked)}
	if r.Hits > 0 {
		fields["hitsAddend"] = structpb.NewNumberValue(float64(r.Hits))
	}
	if len(passed) > 0 {
		fields["metadata"] = structValue(passed)
	}
	encoded, err := proto.Marshal(&structpb.Struct{Fields: fields})
	return m.Text(responseMetadata, string(encoded)), err
}

func describeDescriptor(d *descriptors.Descriptor) *structpb.Value {
	entries := new(structpb.ListValue)
	for _, e := range d.Entries {
		entries.Values = append(entries.Values, textValue(e.Key+"="+e.Value))
	}
	fields := structFields{"entries": structpb.NewListValue(entries)}
	if o := d.Override; o.Period > 0 {
		fields["limit"] = textValue((&commonv3.RateLimitDescriptor_RateLimitOverride{RequestsPerUnit: o.Count, Unit: typev3.RateLimitUnit(unit(o.Period))}).String())
	}
	if d.HasHits {
		fields["hitsAddend"] = structpb.NewNumberValue(float64(d.Hits))
	}
	return structValue(fields)
}

// addMissing merges maps at every depth, and copies them. The earlier value wins.
func addMissing(to, from structFields) {
	for name, value := range from {
		inner := value.GetStructValue()
		if to[name] == nil {
			if to[name] = value; inner != nil {
				to[name] = structValue(structFields{})
			}
		}
		if target := to[name].GetStructValue(); target != nil {
			addMissing(target.GetFields(), inner.GetFields())
		}
	}
}

func structValue(fields structFields) *structpb.Value {
	return structpb.NewStructValue(&structpb.Struct{Fields: fields})
}

// textValue mends text that is not UTF-8, for which Envoy would reject the reply.
func textValue(text string) *structpb.Value {
	return structpb.NewStringValue(strings.ToValidUTF8(text, "\uFFFD"))
}
