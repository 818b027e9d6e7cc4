// Package module is the door for requests that Envoy shows plangate inside its own
// process. cmd/libplangate connects it to Envoy, and has all of the cgo.
package module

import (
	"context"
	"encoding/json"

	"go.uber.org/zap"

	"github.com/plangate/plangate/door/inline"
	"github.com/plangate/plangate/gate"
)

// Options configure a Door. All must be set.
type Options = inline.Options

// Door is an inline door that is given a request's metadata as JSON.
type Door struct {
	*inline.Door
	log *zap.Logger
}

// New returns a door to a gate.
func New(g *gate.Gate, options Options) *Door { return &Door{inline.New(g, options), options.Log} }

// DecideWith fills in an empty answer, and never panics. metadata is a JSON object of
// the dynamic metadata that the policy reads, by namespace, or "".
func (d *Door) DecideWith(metadata string, request *inline.Request, answer *inline.Answer) {
	err := addMetadata(request, metadata)
	if err != nil {
		d.log.Error("cannot read a request's metadata; generate Envoy's config again", zap.Error(err))
		d.Fail(request, answer, "The rate limiter is misconfigured.")
		return
	}
	d.Decide(context.Background(), request, answer)
}

func addMetadata(request *inline.Request, metadata string) error {
	if metadata == "" {
		return nil
	}
	var namespaces map[string]any
	err := json.Unmarshal([]byte(metadata), &namespaces)
	for namespace, value := range namespaces {
		entries, _ := value.(map[string]any) // A namespace that Envoy lacks is no object.
		request.AddMetadata(namespace, entries)
	}
	return err
}
