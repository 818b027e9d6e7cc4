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
	"strings"
	"time"

	"github.com/plangate/plangate/plans"
)

// maxAnswer is the largest answer of an HTTP lookup, in bytes.
const maxAnswer = 64 << 10

// newHTTPSource follows no redirect and uses no proxy: either would send keys
// where the policy did not say.
func newHTTPSource(settings plans.LookupSource) (Source, func() error) {
	client := &http.Client{
		Transport:     &http.Transport{MaxIdleConnsPerHost: maxAsking, IdleConnTimeout: 30 * time.Second, ForceAttemptHTTP2: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	ask := func(ctx context.Context, key string) (*Answer, error) {
		response, err := post(ctx, client, settings, key)
		// The URL may hold a token.
		if inURL := new(url.Error); errors.As(err, &inURL) {
			return nil, inURL.Err
		} else if err != nil {
			return nil, err
		}
		defer response.Body.Close()
		return readAnswer(response)
	}
	return ask, func() error { client.CloseIdleConnections(); return nil }
}

func post(ctx context.Context, client *http.Client, settings plans.LookupSource, key string) (*http.Response, error) {
	question, _ := json.Marshal(map[string]string{"key": key, "sha256": fmt.Sprintf("%x", sha256.Sum256([]byte(key)))}) // Strings always marshal.
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, settings.URL, bytes.NewReader(question))
	if err != nil {
		return nil, err
	}
	// An empty Idempotency-Key is not sent, but lets net/http retry on a connection that had gone stale.
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json"}, "Idempotency-Key": nil}
	for line := range strings.Lines(settings.Headers) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		request.Header.Set(name, value)
	}
	request.Host = request.Header.Get("Host")
	return client.Do(request)
}

func readAnswer(response *http.Response) (*Answer, error) {
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer+1))
	switch status := response.StatusCode; {
	case status == http.StatusNotFound:
		return nil, nil
	case status/100 == 3:
		return nil, fmt.Errorf("the source answered with a redirect (%d), which is not followed", status)
	case status != http.StatusOK:
		return nil, fmt.Errorf("the source answered %d, not 200 or 404", status)
	case err != nil:
		return nil, err
	case len(body) > maxAnswer:
		return nil, fmt.Errorf("the answer is over %d KiB", maxAnswer>>10)
	}
	answer := new(Answer)
	if err := json.Unmarshal(body, answer); err != nil {
		return nil, fmt.Errorf("the answer (%.60s) is not a JSON object: %w", response.Header.Get("Content-Type"), err)
	}
	return answer, nil
}
