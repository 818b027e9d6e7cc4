package ratelimit

import (
	"strings"

	commonv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/plangate/plangate/internal/wire"
	"github.com/plangate/plangate/ratelimit/descriptors"
)

type structFields = map[string]*structpb.Value

// addFilesMetadata adds dynamic metadata in the form that envoyproxy/ratelimit gives it.
func addFilesMetadata(m wire.Message, r *descriptors.Request) (wire.Message, error) {
	asked := new(structpb.ListValue)
	passed := structFields{}
	hasQuota := false
	for i := range r.Descriptors {
		d := &r.Descriptors[i]
		asked.Values = append(asked.Values, describeDescriptor(d))
		if d.Status.Limit != nil && !d.Status.Over && !d.Status.GroupOver {
			addMissing(passed, d.Status.Metadata.GetFields())
		}
		hasQuota = hasQuota || d.Status.Quota
	}

	fields := structFields{"domain": textValue(r.Domain), "descriptors": structpb.NewListValue(asked)}
	if r.Hits > 0 {
		fields["hitsAddend"] = structpb.NewNumberValue(float64(r.Hits))
	}
	if len(passed) > 0 {
		fields["metadata"] = structValue(passed)
	}
	// Envoy AI Gateway routes only to the backends in this list. So a quota that
	// names no backend must give no list, rather than an empty one.
	backends := passedBackends(r.Descriptors)
	if hasQuota && len(backends) > 0 {
		fields["passedBackends"] = structpb.NewListValue(&structpb.ListValue{Values: backends})
	}
	encoded, err := proto.Marshal(&structpb.Struct{Fields: fields})
	return m.Text(responseMetadata, string(encoded)), err
}

// passedBackends lists, once each, the backends that have quota left.
func passedBackends(all []descriptors.Descriptor) (backends []*structpb.Value) {
	var noBackend descriptors.Backend
	skipped := map[descriptors.Backend]bool{noBackend: true}
	for i := range all {
		if all[i].Status.GroupOver {
			skipped[all[i].Backend()] = true
		}
	}
	for i := range all {
		d := &all[i]
		backend := d.Backend()
		if skipped[backend] || d.Status.Over || d.Status.Unlimited {
			continue
		}
		skipped[backend] = true
		backends = append(backends, structValue(structFields{
			descriptors.BackendKey: textValue(backend.Name),
			descriptors.ModelKey:   textValue(backend.Model),
		}))
	}
	return backends
}

func describeDescriptor(d *descriptors.Descriptor) *structpb.Value {
	entries := new(structpb.ListValue)
	for _, entry := range d.Entries {
		entries.Values = append(entries.Values, textValue(entry.Key+"="+entry.Value))
	}
	fields := structFields{"entries": structpb.NewListValue(entries)}
	if d.Override.Period() > 0 {
		fields["limit"] = textValue(overrideText(d.Override))
	}
	if d.HasHits {
		fields["hitsAddend"] = structpb.NewNumberValue(float64(d.Hits))
	}
	return structValue(fields)
}

// overrideText is an override in protobuf's text form.
func overrideText(override descriptors.Override) string {
	period := periodIn(override.Unit, override.Period())
	message := &commonv3.RateLimitDescriptor_RateLimitOverride{
		RequestsPerUnit: override.Count,
		Unit:            typev3.RateLimitUnit(period.unit),
	}
	if period.multiplier != 1 {
		message.UnitMultiplier = wrapperspb.UInt32(period.multiplier)
	}
	return message.String()
}

// addMissing merges maps at every depth. The earlier value wins. It copies the maps
// that it takes, so that those of the config are never changed.
func addMissing(to, from structFields) {
	for name, value := range from {
		inner := value.GetStructValue()
		switch {
		case to[name] != nil:
		case inner != nil:
			to[name] = structValue(structFields{})
		default:
			to[name] = value
		}
		target := to[name].GetStructValue()
		if target != nil {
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
