package bench

import (
	"bufio"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
)

// slotRule and amountRule each have the requests below a path followed.
func slotRule(path string) string {
	return "rules: {name: slot, match: {path: " + path + "/**}, concurrent: 10000}"
}

func amountRule(path string) string {
	return "rules: {name: tokens, match: {path: " + path + "/**}, concurrent: 10000, " +
		"limits: 1000000000/min, charge: {response_json: usage.total_tokens}}"
}

// behindEnvoy returns a replica on Redis, and its generated Envoy.
func behindEnvoy(b *testing.B, name, door, rules, api string) (service, proxy) {
	s := onRedis(b, policy(threeWindows, rules))
	address := testenv.Loopback(testenv.FreePort())
	generate := testenv.Command(b, "envoy", "--door", door, "--policy", s.policyFile, "--upstream", api, "--service", s.GRPC, "--listen", address)
	envoy := testenv.StartEnvoy(b, testenv.Output(b, generate), address)
	return s, proxy{name: name, address: address, processes: []int{envoy.PID(), s.PID(), s.redis.PID()}}
}

// usageAnswer is the action of a route that stands for an API.
const usageAnswer = `direct_response: {status: 200, body: {inline_string: '{"usage":{"total_tokens":70}}'}}, ` +
	`response_headers_to_add: [{header: {key: content-type, value: application/json}, append_action: OVERWRITE_IF_EXISTS_OR_ADD}]`

// BenchmarkFollowing shows what following costs on one stream, and behind ext_authz.
func BenchmarkFollowing(b *testing.B) {
	api := startPlainEnvoy(b, usageAnswer, "", "")
	_, plain := behindEnvoy(b, "extauthz: a policy that follows nothing", "extauthz", "", api)
	proxies := []proxy{plain}
	for _, row := range []struct{ name, rules string }{
		{"followed for a slot and a JSON amount", amountRule("")},
		{"followed for a slot", slotRule("")},
		{"not followed, under a policy that follows others", amountRule("/elsewhere")},
	} {
		for _, door := range []string{"extauthz", "extproc"} {
			_, p := behindEnvoy(b, door+": "+row.name, door, row.rules, api)
			proxies = append(proxies, p)
		}
	}
	compareProxies(b, 64, *calls/5, proxies)
}

// startClock starts an API whose events each have the time at which they were sent.
func startClock(b *testing.B, interval time.Duration) (address string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("content-type", "text/event-stream")
		for r.Context().Err() == nil {
			_, _ = fmt.Fprintf(w, "data: {\"choices\":[{\"delta\":{\"content\":\" word\"}}],\"sent\":%d}\n\n", time.Now().UnixNano())
			w.(http.Flusher).Flush()
			time.Sleep(interval)
		}
	}))
	b.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.Listener.Addr().String()
}

// clockStream is an open stream from startClock's API.
type clockStream struct {
	b     *testing.B
	lines *bufio.Scanner
	close func() error
}

func openClock(b *testing.B, url string, caller int) clockStream {
	request, err := http.NewRequestWithContext(b.Context(), http.MethodGet, url, nil)
	if err != nil {
		b.Fatal(err)
	}
	request.Header.Set("x-api-key", key(caller))
	response, err := http.DefaultTransport.RoundTrip(request) //nolint:bodyclose // The stream closes it.
	if err != nil || response.StatusCode != http.StatusOK {
		b.Fatalf("%s: %v, %v", url, response, err)
	}
	return clockStream{b: b, lines: bufio.NewScanner(response.Body), close: response.Body.Close}
}

// nextDelay returns how long the next event took to arrive.
func (s clockStream) nextDelay() time.Duration {
	for s.lines.Scan() {
		_, sent, found := strings.Cut(s.lines.Text(), `"sent":`)
		if found {
			nanoseconds, _ := strconv.ParseInt(strings.TrimSuffix(sent, "}"), 10, 64)
			return time.Since(time.Unix(0, nanoseconds))
		}
	}
	s.b.Fatalf("the stream ended: %v", s.lines.Err())
	return 0
}

// BenchmarkEventDelay times events on a stream that is read by plangate, and on one that is not.
func BenchmarkEventDelay(b *testing.B) {
	_, envoy := behindEnvoy(b, "", "extproc", amountRule("/tokens"), startClock(b, 2*time.Millisecond))
	paths := []string{"/", "/tokens/1"}
	delays := make([][]time.Duration, len(paths))
	for range *rounds {
		for i, path := range paths {
			stream := openClock(b, "http://"+envoy.address+path, 0)
			for range max(*calls/200, 10) {
				delays[i] = append(delays[i], stream.nextDelay())
			}
			_ = stream.close()
		}
	}
	fmt.Printf("\nFrom the API through Envoy to the client: %d events each\n\n", len(delays[0]))
	fmt.Println("| | Median ms | p99 ms |\n|---|--:|--:|")
	for i, name := range []string{"not followed", "followed and read"} {
		slices.Sort(delays[i])
		n := len(delays[i])
		fmt.Printf("| %s | %.3f | %.3f |\n", name, delays[i][n/2].Seconds()*1e3, delays[i][n*99/100].Seconds()*1e3)
	}
	fmt.Println()
}

// BenchmarkOpenStreams shows a replica's peak memory while it follows many streams.
func BenchmarkOpenStreams(b *testing.B) {
	const events = 10
	s, envoy := behindEnvoy(b, "", "extproc", amountRule("/tokens"), startClock(b, time.Second))
	streams := make([]clockStream, max(*calls/50, 10))
	for i := range streams {
		streams[i] = openClock(b, "http://"+envoy.address+"/tokens/1", i%baseCallers)
		b.Cleanup(func() { _ = streams[i].close() })
	}
	for range events {
		for _, stream := range streams {
			stream.nextDelay()
		}
	}
	_, metrics := testenv.Get("http://" + s.Admin + "/metrics")
	if !strings.Contains(metrics, fmt.Sprintf("plangate_followed_requests %d\n", len(streams))) {
		b.Fatal("not every stream is followed")
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.PID()))
	if err != nil {
		b.Fatal(err)
	}
	var kibibytes int
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(peak, &kibibytes)
	if err != nil {
		b.Fatal(err)
	}
	fmt.Printf("\nWith %d streams open, each with a slot and an event a second, the replica peaked at %d MB.\n\n",
		len(streams), kibibytes*1024/1e6)
}
