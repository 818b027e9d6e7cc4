package e2e

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/mockllm"
	"github.com/plangate/plangate/internal/testing/testenv"
)

// These tests put plangate beside the features of an Envoy that a user already runs.

// ownEnvoy is what a user's bootstrap has, as YAML on one line.
type ownEnvoy struct {
	// filters stand before the router.
	filters []string
	// route and manager are more fields of the route's action, and of the connection manager.
	route, manager string
	// grpc makes Envoy speak HTTP/2 to the API.
	grpc bool
}

const ownBootstrap = `
static_resources:
  listeners:
    - address: {socket_address: {address: 127.0.0.1, port_value: %d}}
      filter_chains:
        - filters:
            - name: http
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: own
                route_config:
                  virtual_hosts: [{name: api, domains: ["*"], routes: [{match: {prefix: /}, route: {cluster: api, %s}}]}]
                http_filters: [%s]
                %s
  clusters:
    - name: api
      load_assignment:
        cluster_name: api
        endpoints: [{lb_endpoints: [{endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: %s}}}}]}]
      %s
`

// httpFilter writes one of Envoy's filters, whose type is such as "cors.v3.Cors".
func httpFilter(kind, fields string) string {
	return fmt.Sprintf(`{name: %s, typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.%[1]s, %s}}`, kind, fields)
}

// start runs the bootstrap as --into writes it, in front of an API.
func (own ownEnvoy) start(t *testing.T, door, policy string, api http.Handler) shop {
	t.Helper()
	_, apiPort, err := net.SplitHostPort(serveLocally(t, api))
	noError(t, err)
	port := testenv.FreePort()
	address := testenv.Loopback(port)
	filters := strings.Join(append(own.filters, httpFilter("router.v3.Router", "")), ", ")
	protocol := ""
	if own.grpc {
		protocol = "http2_protocol_options: {}"
	}
	source := testenv.WriteFile(t, "envoy.yaml", fmt.Sprintf(ownBootstrap, port, own.route, filters, own.manager, apiPort, protocol))
	policyFile := testenv.WriteFile(t, "policy.yaml", policy)

	var replica *testenv.Plangate
	if door == "module" {
		admin := testenv.Loopback(testenv.FreePort())
		into := testenv.Command(t, "envoy", "--policy", policyFile, "--into", source, "--door", door, "--admin", admin)
		replica = testenv.StartModule(t, testenv.Output(t, into), address, admin, nil)
	} else {
		replica = testenv.StartPlangate(t, "--policy", policyFile)
		testenv.StartEnvoy(t, generateEnvoy(t, policyFile, replica, "--into", source, "--door", door), address)
	}
	s := &stack{client: newClient(t, address).patient(), replicas: []*testenv.Plangate{replica}}
	return shop{client: s.client, stack: s, inFlight: s.unsettled, next: new(atomic.Int64)}
}

// redirecting answers /go with the status and to the path that its query names, /missing
// with 404, and all else as the mock of a model does for a POST, or as the echo API does.
func redirecting(w http.ResponseWriter, r *http.Request) {
	switch {
	case strings.HasSuffix(r.URL.Path, "/go"):
		http.Redirect(w, r, "http://"+r.Host+r.URL.Query().Get("to"), http.StatusTemporaryRedirect)
	case r.URL.Path == "/missing":
		http.NotFound(w, r)
	case r.Method == http.MethodPost:
		newMockLLM().ServeHTTP(w, r)
	default:
		namedAPI("api").ServeHTTP(w, r)
	}
}

var redirectingEnvoy = ownEnvoy{
	route: "internal_redirect_policy: {max_internal_redirects: 3, redirect_response_codes: [307]}",
	filters: []string{httpFilter("custom_response.v3.CustomResponse", `custom_response_matcher: {matcher_list: {matchers: [{`+
		`predicate: {single_predicate: {value_match: {exact: "404"}, input: {name: status, typed_config: {`+
		`"@type": type.googleapis.com/envoy.type.matcher.v3.HttpResponseStatusCodeMatchInput}}}}, `+
		`on_match: {action: {name: sorry, typed_config: {uri: "http://api/sorry", `+
		`"@type": type.googleapis.com/envoy.extensions.http.custom_response.redirect_policy.v3.RedirectPolicy}}}}]}}`)},
}

func TestAnInternalRedirectIsChargedOnce(t *testing.T) {
	policy := strings.Replace(customerPolicy("{limits: 1000/h, concurrent: 10}", `rules:
  - {name: requests, limits: 4/h}
  - {name: tokens, match: {path: /v1/**}, limits: 1000000/h, charge: {response_json: usage.total_tokens}}
  - {name: logins, match: {path: /login/**}, limits: 1000/h, charge: {status: 401}}
`), "identity: {", "identity: {strip_key: true, ", 1)

	forDoors(t, envoyDoors, func(t *testing.T, door string) {
		s := redirectingEnvoy.start(t, door, policy, http.HandlerFunc(redirecting))
		c := s.newCustomer()
		r := c.expect("/go?to=/new", 200)
		equal(t, "the last target", r.seen().Target, "/new")
		equal(t, "the account", r.seen().Headers["x-plangate-account"], c.account)
		lacks(t, r.body, "key-"+c.account, "x-plangate-pending")
		c.expect("/go?to="+url.QueryEscape("/go?to=/new"), 200)
		equal(t, "the page for a 404", c.do("/missing").seen().Target, "/sorry")
		equal(t, "requests", c.used("requests"), 3)

		// No header of a client's makes a request look like a second pass.
		c.with("x-plangate-plan", "p", "x-envoy-original-url", "http://api/go", "x-envoy-internal", "true").expect("/new", 200)
		equal(t, "the limit in a refusal's header", c.expect("/new", 429).number("x-ratelimit-limit"), 4)

		// Nobody would read the response to a second pass, so the client gets the redirect.
		c = s.newCustomer()
		c.expect("/login/go?to=/new", 307)
		c.expectPost("/v1/go?to="+chatPath, `{"model":"large"}`, 307)
	})
}

var (
	compressor = httpFilter("compressor.v3.Compressor", `compressor_library: {name: gzip, typed_config: {`+
		`"@type": type.googleapis.com/envoy.extensions.compression.gzip.compressor.v3.Gzip}}`)
	decompressor = httpFilter("decompressor.v3.Decompressor", `decompressor_library: {name: gzip, typed_config: {`+
		`"@type": type.googleapis.com/envoy.extensions.compression.gzip.decompressor.v3.Gzip}}`)
)

// noise is text that shrinks only by half. Envoy stops decompressing what grows a hundredfold.
func noise(size int) string {
	random := make([]byte, size/2)
	_, _ = rand.NewChaCha8([32]byte{}).Read(random) // It never fails.
	return hex.EncodeToString(random)
}

// compressing reports 70 tokens. It compresses its answer if it is asked to, and at /v1/always in any case.
func compressing(w http.ResponseWriter, r *http.Request) {
	answer := oddJSON(`"text":"` + noise(100_000) + `"`)
	answer.gzipped = r.URL.Path == "/v1/always" || strings.Contains(r.Header.Get("accept-encoding"), "gzip")
	answer.ServeHTTP(w, r)
}

func withGzip(t *testing.T, text string) string {
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	_, err := io.WriteString(zipped, text)
	noError(t, cmp.Or(err, zipped.Close()))
	return out.String()
}

// plainBody returns a reply's body as its client reads it.
func plainBody(t *testing.T, r reply) string {
	if r.header.Get("content-encoding") != "gzip" {
		return r.body
	}
	zipped, err := gzip.NewReader(strings.NewReader(r.body))
	noError(t, err)
	text, err := io.ReadAll(zipped)
	noError(t, err)
	return string(text)
}

// patient makes a response that never ends fail its test.
func (c client) patient() client {
	ctx, cancel := context.WithTimeout(c.ctx, 2*time.Minute)
	c.t.Cleanup(cancel)
	c.ctx = ctx
	return c
}

func TestBesideEnvoysCompression(t *testing.T) {
	const tokens = "rules:\n  - {name: tokens, match: {path: /v1/**}, limits: 1000000/h, charge: {response_json: usage.total_tokens}}\n"
	forDoors(t, envoyDoors, func(t *testing.T, door string) {
		for name, filters := range map[string][]string{
			"decompressor":       {decompressor},
			"compressor":         {compressor},
			"compressor first":   {compressor, httpFilter("grpc_stats.v3.FilterConfig", ""), decompressor},
			"decompressor first": {decompressor, compressor},
		} {
			s := ownEnvoy{filters: filters}.start(t, door, customerPolicy("{unlimited: true}", tokens), http.HandlerFunc(compressing))
			for _, path := range []string{"/v1/asked", "/v1/always"} {
				c := s.newCustomer()
				r := c.with("accept-encoding", "gzip").expectPost(path, "{}", 200)
				contains(t, plainBody(t, r), seventy)
				equal(t, name+" at "+path, c.used("tokens"), 70)
				if filters[0] == compressor && path == "/v1/asked" {
					equal(t, "the encoding beside the "+name, r.header.Get("content-encoding"), "gzip")
				}
			}
		}

		// Where plangate reads no body, it stands before both.
		both := ownEnvoy{filters: []string{compressor, decompressor}}
		c := both.start(t, door, customerPolicy("{concurrent: 1}", ""), http.HandlerFunc(compressing)).newCustomer()
		for range 2 {
			contains(t, plainBody(t, c.with("accept-encoding", "gzip").expectPost("/v1/asked", "{}", 200)), seventy)
			c.awaitSettled()
		}
	})
}

// ownBodyDoors are the doors of Envoy's that are given a request's body.
var ownBodyDoors = andModule("extproc", "extauthz")

func TestARequestThatEnvoyDecompressesIsRead(t *testing.T) {
	forDoors(t, ownBodyDoors, func(t *testing.T, door string) {
		s := ownEnvoy{filters: []string{decompressor}}.start(t, door, llmPolicy, newMockLLM())
		for _, padding := range []int{0, 3 << 20} {
			c := s.newCustomer()
			body := `{"model":"large","stream":true,"user":"` + noise(padding) + `"}`
			contains(t, c.with("content-encoding", "gzip").expectPost(chatPath, withGzip(t, body), 200).body, "[DONE]")
			equal(t, "tokens", c.used("tokens"), 940)
		}
		c := s.newCustomer().with("content-encoding", "gzip")
		c.expectPost(chatPath, withGzip(t, `{"model":"large","user":"`+noise(9<<20)+`"}`), 413)
	})
}

// answerGRPC answers any call with one empty message.
func answerGRPC(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	w.Header().Set("content-type", "application/grpc")
	_, _ = w.Write(make([]byte, 5))
	w.Header().Set(http.TrailerPrefix+"grpc-status", "0")
}

func TestAGRPCWebClientIsRefusedInItsOwnTerms(t *testing.T) {
	policy := customerPolicy("{limits: 1/h}", "block: [127.0.0.66]\n")
	// The messages are empty.
	bodies := map[string]string{
		"application/grpc-web":       "\x00\x00\x00\x00\x00",
		"application/grpc-web+proto": "\x00\x00\x00\x00\x00",
		"application/grpc-web-text":  "AAAAAAA=",
	}
	forDoors(t, envoyDoors, func(t *testing.T, door string) {
		// Without the filter, the API speaks gRPC-Web itself.
		for _, filters := range [][]string{{httpFilter("grpc_web.v3.GrpcWeb", "")}, nil} {
			s := ownEnvoy{filters: filters, grpc: true}.start(t, door, policy, http.HandlerFunc(answerGRPC))
			for contentType, body := range bodies {
				expectCode := func(c client, want string) http.Header {
					t.Helper()
					header := c.with("content-type", contentType).expectPost("/shop.Shop/Search", body, 200).header
					equal(t, fmt.Sprintf("the code of %s behind %d filters", contentType, len(filters)), header.Get("grpc-status"), want)
					return header
				}
				c := s.newCustomer().client
				expectCode(c, "")
				refusal := expectCode(c, "8")
				contains(t, refusal.Get("grpc-message"), "hour")
				if filters != nil {
					contains(t, refusal.Get("content-type"), "application/grpc-web")
				}
				expectCode(s.client, "16")
				expectCode(s.from("127.0.0.66"), "7")
			}
		}
	})
}

func TestACallThatEnvoyTimesOutIsNotFree(t *testing.T) {
	forDoors(t, ownBodyDoors, func(t *testing.T, door string) {
		for name, own := range map[string]ownEnvoy{
			"idle":     {manager: "stream_idle_timeout: 2s"},
			"route":    {route: "timeout: 2s"},
			"duration": {route: "max_stream_duration: {max_stream_duration: 2s}"},
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				s := own.start(t, door, llmPolicy, newMockLLM())
				body := `{"model":"large","stream":true,"messages":[{"role":"user","content":"` + strings.Repeat("word ", 1000) + `"}]}`

				silent := s.newCustomer()
				r := silent.with(mockllm.Stall, "start").postJSON(chatPath, body)
				if r.status != http.StatusGatewayTimeout && r.status != http.StatusRequestTimeout {
					t.Fatalf("the status is %d, want a timeout", r.status)
				}
				prompt := silent.used("tokens")
				between(t, "the tokens of a call that never answered", prompt, 700, 2000)

				stalled := s.newCustomer()
				stalled.with(mockllm.Stall, "words").postJSON(chatPath, body)
				between(t, "the tokens of the 40 words before a stream stalled", stalled.used("tokens")-prompt, 30, 60)
			})
		}
	})
}
