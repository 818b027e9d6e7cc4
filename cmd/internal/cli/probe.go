package cli

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/plangate/plangate/cmd/internal/tlsfiles"
	"github.com/plangate/plangate/gate/answer"
)

// probeTimeout is far longer than Envoy waits for plangate.
const probeTimeout = 15 * time.Second

type probeCommand struct {
	URLs   []string `arg:"" name:"url" sep:"none" help:"A URL of the API, as clients reach it. Give one for each port and host."`
	Method string   `default:"GET" help:"The request's method, for a route that takes no other (default: ${default})."`
	Header []string `sep:"none" placeholder:"NAME:VALUE" help:"A header of the request, such as Host, or what the gateway's own login needs; may be repeated."`
	CA     string   `name:"ca" placeholder:"FILE" help:"The authority that signs the gateway's certificate (default: the system's)."`
}

func (probeCommand) Help() string {
	return `plangate answers the request itself, so it needs no key and costs nothing. Where plangate is not asked, it reaches the API. The exit status is 0 only if plangate answered at every URL.

  plangate probe https://api.example.com/v1/models http://api.example.com/v1/models
  plangate probe --header host:api.example.com http://203.0.113.7/v1/models`
}

func (cmd *probeCommand) Run(c *console) error {
	var requests []*http.Request
	for _, target := range cmd.URLs {
		request, err := cmd.request(c, target)
		if err != nil {
			return usageError{err}
		}
		requests = append(requests, request)
	}
	unanswered := 0
	for _, request := range requests {
		// The query and the user's name may hold a key.
		shown := url.URL{Scheme: request.URL.Scheme, Host: request.URL.Host, Path: request.URL.Path}
		err := cmd.send(request)
		if err != nil {
			c.printf("%s: NOT decided by plangate: %v\n", &shown, err)
			unanswered++
			continue
		}
		c.printf("%s: decided by plangate\n", &shown)
	}
	if unanswered > 0 {
		return fmt.Errorf("%d of %d probes did not reach plangate", unanswered, len(requests))
	}
	return nil
}

func (cmd *probeCommand) request(c *console, target string) (*http.Request, error) {
	address, err := url.Parse(strings.TrimSpace(target))
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, errors.New("write a URL as http://HOST/PATH or https://HOST/PATH")
	}
	if address.RawQuery != "" {
		address.RawQuery += "&"
	}
	// A new value each time gets past caches.
	address.RawQuery += answer.ProbeParameter + "=" + rand.Text()

	request, err := http.NewRequestWithContext(c.ctx, strings.ToUpper(cmd.Method), address.String(), nil)
	if err != nil {
		return nil, err
	}
	for _, line := range cmd.Header {
		name, value, found := strings.Cut(line, ":")
		if !found {
			return nil, errors.New("write a header as NAME:VALUE")
		}
		request.Header.Add(strings.TrimSpace(name), strings.TrimSpace(value))
	}
	request.Host = cmp.Or(request.Header.Get("host"), request.Host)
	return request, nil
}

// send returns nil if plangate answered, and else says what happened. It follows
// no redirect, as that would test another URL.
func (cmd *probeCommand) send(request *http.Request) error {
	config, err := tlsfiles.Files{CA: cmd.CA}.Load()
	if err != nil {
		return err
	}
	// A gateway chooses the certificate, and often the filters, by this name.
	config.ServerName = (&url.URL{Host: request.Host}).Hostname()
	client := http.Client{
		Transport:     &http.Transport{TLSClientConfig: config, Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       probeTimeout,
	}
	defer client.CloseIdleConnections()

	response, err := client.Do(request)
	if err != nil {
		// The outer error quotes the whole URL.
		return errors.Unwrap(err)
	}
	defer response.Body.Close()
	if response.Header.Get(answer.ProbeHeader) != "" {
		return nil
	}
	return fmt.Errorf("the answer was %s. %s", response.Status, likelyCause(response.StatusCode))
}

// likelyCause explains the status of an answer that is not plangate's.
func likelyCause(status int) string {
	switch {
	case status == http.StatusUnauthorized:
		return "If the gateway has a login of its own, pass it with --header."
	case status == http.StatusForbidden:
		return "If the gateway has a login of its own, pass it with --header. Contour also answers so when it cannot reach plangate."
	case status == http.StatusNotFound:
		return "If the gateway has no route for this host and path, probe one that it has."
	case status == http.StatusServiceUnavailable:
		return "Envoy answers so when it cannot reach plangate: check its address and the network policy."
	case status/100 == 3:
		return "Probe the URL to which it redirects."
	case status/100 == 2:
		return "Requests to this URL pass without limits."
	}
	return "Unless the gateway itself gave it, requests to this URL pass without limits."
}
