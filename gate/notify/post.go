package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/plangate/plangate/plans/parsed"
)

// maxAnswer is the most bytes of an answer that are read, so that its connection can be used again.
const maxAnswer = 64 << 10

// post sends a signed message, and fails unless the answer is 2xx. Its errors do
// not show the URL, which may hold a secret.
func (s *Sender) post(ctx context.Context, to *parsed.Notify, id string, m message) error {
	ctx, cancel := context.WithTimeout(ctx, postTimeout)
	defer cancel()
	request, err := signedRequest(ctx, to, id, m)
	if err != nil {
		return withoutURL(err)
	}
	response, err := s.client.Do(request)
	if err != nil {
		return withoutURL(err)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, maxAnswer) // Only the status counts.
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the receiver answered %d", response.StatusCode)
	}
	return nil
}

// signedRequest follows Standard Webhooks. Each attempt has its own time and signature, and the same id.
func signedRequest(ctx context.Context, to *parsed.Notify, id string, m message) (*http.Request, error) {
	body, err := json.Marshal(m)
	if err != nil {
		return nil, err
	}
	signer, err := standardwebhooks.NewWebhookRaw(to.Secret)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	signature, err := signer.Sign(id, now, body)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.URL, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "plangate")
	request.Header.Set(standardwebhooks.HeaderWebhookID, id)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	return request, nil
}

func withoutURL(err error) error {
	withURL, ok := errors.AsType[*url.Error](err)
	if ok {
		return withURL.Err
	}
	return err
}
