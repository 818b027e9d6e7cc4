package keys

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/plangate/plangate/plans/parsed"
)

// Source says what a key stands for. It returns nil and no error for a key that
// it does not know. It must return when ctx ends.
type Source func(ctx context.Context, key string) (*Answer, error)

// maxQuestions is the most questions in flight to a source.
const maxQuestions = 64

// source is the client of one lookup.
type source struct {
	settings parsed.LookupSource
	answer   Source
	close    func() error
	// inFlight has an item for each question in flight.
	inFlight chan struct{}
}

// openSource returns nil if there is no lookup. A source that cannot be opened
// answers each question with the reason.
func openSource(settings parsed.LookupSource, options *Options) *source {
	s := &source{settings: settings, inFlight: make(chan struct{}, maxQuestions)}
	var err error
	switch {
	case options.Source != nil:
		s.answer = options.Source
	case settings.URL != "":
		s.answer, s.close = newHTTPSource(settings)
	case settings.DSN == "":
		return nil
	case options.OpenSQL == nil:
		err = errors.New("the policy has an SQL lookup, which needs keys.Options.OpenSQL")
	default:
		s.answer, s.close, err = options.OpenSQL(settings.DSN, settings.Query)
	}
	if err != nil {
		s.answer = func(context.Context, string) (*Answer, error) { return nil, err }
	}
	if s.close == nil {
		s.close = func() error { return nil }
	}
	return s
}

func (s *source) ask(ctx context.Context, key string) (*Answer, error) {
	select {
	case s.inFlight <- struct{}{}:
		defer func() { <-s.inFlight }()
		return s.answer(ctx, key)
	case <-ctx.Done():
		return nil, fmt.Errorf("the source is too slow for %d questions at once", maxQuestions)
	}
}

// seal ties a shared answer to its key and to this source's settings. The
// settings may hold a password, which cannot be guessed from a seal without the key.
func (s *source) seal(key string) string {
	mac := hmac.New(sha256.New, []byte(key))
	fmt.Fprintf(mac, "%q %q %q %q", s.settings.URL, s.settings.Headers, s.settings.DSN, s.settings.Query)
	return hex.EncodeToString(mac.Sum(nil))
}
