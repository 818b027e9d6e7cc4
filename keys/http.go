package keys

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/plangate/plangate/plans/parsed"
)

// maxAnswer is the largest answer of an HTTP lookup, in bytes.
const maxAnswer = 64 << 10

// httpSource asks a service about keys. It follows no redirect and uses no
// proxy: either would send keys where the policy did not say.
type httpSource struct {
	settings parsed.LookupSource
	client   *http.Client
	// behindEnvoy says that the latest known key's answer had upstreamTime.
	behindEnvoy atomic.Bool
}

// upstreamTime is a header that Envoy adds to the answers that it passes on, and not to its own.
const upstreamTime = "X-Envoy-Upstream-Service-Time"

func newHTTPSource(settings parsed.LookupSource) (ask Source, closer func() error) {
	s := &httpSource{settings: settings, client: &http.Client{
		Transport: &http.Transport{
			MaxIdleConnsPerHost: maxQuestions, IdleConnTimeout: 30 * time.Second, ForceAttemptHTTP2: true,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	return s.ask, func() error {
		s.client.CloseIdleConnections()
		return nil
	}
}

func (s *httpSource) ask(ctx context.Context, key string) (*Answer, error) {
	response, err := s.post(ctx, key)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		// The URL may hold a token.
		return nil, withURL.Err
	}
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer+1))
	switch status := response.StatusCode; {
	case status/100 == 3:
		return nil, fmt.Errorf("the source answered with a redirect (%d), which is not followed", status)
	case status != http.StatusOK && status != http.StatusNotFound:
		return nil, fmt.Errorf("the source answered %d, not 200 or 404", status)
	case err != nil:
		return nil, err
	case status == http.StatusNotFound:
		return nil, s.checkNotFound(response.Header, body)
	case len(body) > maxAnswer:
		return nil, fmt.Errorf("the answer is over %d KiB", maxAnswer>>10)
	}
	var fields map[string]Text
	err = json.Unmarshal(body, &fields)
	if err != nil {
		return nil, fmt.Errorf("the answer (%.60s) is not a JSON object: %w", response.Header.Get("Content-Type"), err)
	}
	s.behindEnvoy.Store(response.Header.Get(upstreamTime) != "")
	return parseAnswer(body, fields)
}

func (s *httpSource) post(ctx context.Context, key string) (*http.Response, error) {
	sum := fmt.Sprintf("%x", sha256.Sum256([]byte(key)))
	body, _ := json.Marshal(map[string]string{"key": key, "sha256": sum}) // Strings always marshal.
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.settings.URL, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json")
	// An empty Idempotency-Key is not sent, but lets net/http retry on a connection that had gone stale.
	request.Header["Idempotency-Key"] = nil
	for line := range strings.Lines(s.settings.Headers) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		request.Header.Set(name, value)
	}
	request.Host = request.Header.Get("Host")
	return s.client.Do(request)
}

// noRouteMessages are what gateways write in JSON, in lower case, when they have no route for a URL.
var noRouteMessages = []string{"no route matched", "route not found"}

// checkNotFound fails for a 404 that is about the URL and not about the key.
// Believing one would turn every customer into a stranger.
func (s *httpSource) checkNotFound(header http.Header, body []byte) error {
	text := strings.ToLower(string(bytes.TrimSpace(body)))
	if text != "" && !json.Valid(body) {
		return errors.New("the source answered 404 with a page of text, as a gateway or a wrong URL does; " +
			"for an unknown key, answer 404 with JSON or with no body")
	}
	saysNoRoute := slices.ContainsFunc(noRouteMessages, func(message string) bool { return strings.Contains(text, message) })
	if saysNoRoute || text == "" && s.behindEnvoy.Load() && header.Get(upstreamTime) == "" {
		return errors.New("a gateway answered 404, as it has no route to the source")
	}
	return nil
}

func parseAnswer(body []byte, fields map[string]Text) (*Answer, error) {
	answer := new(Answer)
	for field, value := range fields {
		err := answer.ReadStatus(field, value)
		if err != nil {
			return nil, err
		}
	}
	return answer, json.Unmarshal(body, answer)
}
