package bench

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/netip"
	"syscall"
	"testing"
	"time"

	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store/memstore"
)

var replayLines = flag.Int("replay-lines", 10_000_000, "lines in each log that is replayed")

const replayPolicy = "anonymous: free\nplans: {free: {limits: [1000/s, 10000/min, 1000000/day]}}"

// logFormats take a time, a client's address and a number.
var logFormats = []struct{ name, timeLayout, line string }{
	{
		"Envoy's default", "2006-01-02T15:04:05.000Z",
		`[%s] "GET /v1/items/%[3]d HTTP/1.1" 200 - 0 512 12 11 "%[2]s" "curl/8.5.0" "5b1c6c0e-4f0e-4b7e-9c53-0d2f4a7c9e11" "api.example" "10.0.0.7:8000"` + "\n",
	},
	{
		"JSON", "2006-01-02T15:04:05.000Z",
		`{"start_time":"%s","method":"GET","path":"/v1/items/%[3]d","protocol":"HTTP/1.1","response_code":200,"bytes_sent":512,"duration":12,` +
			`"x_forwarded_for":"%[2]s","user_agent":"curl/8.5.0","authority":"api.example","upstream_host":"10.0.0.7:8000"}` + "\n",
	},
	{
		"combined", "02/Jan/2006:15:04:05 -0700",
		`%[2]s - - [%[1]s] "GET /v1/items/%[3]d HTTP/1.1" 200 512 "-" "curl/8.5.0"` + "\n",
	},
}

func randomClient(random *rand.Rand) netip.Addr {
	n := random.IntN(baseCallers)
	return netip.AddrFrom4([4]byte{198, 18, byte(n >> 8), byte(n)})
}

func BenchmarkReplay(b *testing.B) {
	decision := cpuOfADecision(b, *replayLines/10)
	fmt.Printf("\nReplay, where a decision in the process takes %.2f µs\n\n", decision)
	fmt.Println("| Format | Lines | CPU µs each | Ratio to a decision | Peak MiB |\n|---|--:|--:|--:|--:|")
	for i, format := range logFormats {
		sizes := []int{*replayLines}
		if i == 0 {
			sizes = []int{*replayLines / 10, *replayLines}
		}
		for _, lines := range sizes {
			usage := replayLog(b, lines, format.timeLayout, format.line)
			each := cpuMicros(usage) / float64(lines)
			fmt.Printf("| %s | %d | %.2f | %.2f | %d |\n", format.name, lines, each, each/decision, usage.Maxrss>>10)
		}
	}
	fmt.Println()
}

func cpuMicros(usage *syscall.Rusage) float64 {
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e3
}

// cpuOfADecision is in microseconds, on the memory store and the replay's policy.
func cpuOfADecision(b *testing.B, decisions int) float64 {
	policy, err := plans.Parse("policy", []byte(replayPolicy))
	if err != nil {
		b.Fatal(err)
	}
	now := time.Now()
	g := gate.New(policy, memstore.New(memstore.Options{Clock: func() time.Time { return now }}), gate.Options{})
	random := rand.New(rand.NewPCG(1, 2))
	var before, after syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &before) // It fails only on a wrong argument.
	for range decisions {
		now = now.Add(time.Millisecond)
		d := g.Decide(b.Context(), &gate.Request{Method: "GET", Target: "/v1/items/1", Peer: randomClient(random)})
		if !d.Allowed() {
			b.Fatal(d.Detail)
		}
	}
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &after)
	return (cpuMicros(&after) - cpuMicros(&before)) / float64(decisions)
}

// replayLog pipes a log to plangate replay, and returns what that process used.
func replayLog(b *testing.B, lines int, timeLayout, format string) *syscall.Rusage {
	log, writer := io.Pipe()
	defer log.Close()
	go func() {
		buffered := bufio.NewWriterSize(writer, 64<<10)
		random := rand.New(rand.NewPCG(1, 2))
		began := time.Now().UTC()
		for i := range lines {
			// A thousand requests end each second, and each took up to two.
			start := began.Add(time.Duration(i-random.IntN(2000)) * time.Millisecond)
			fmt.Fprintf(buffered, format, start.Format(timeLayout), randomClient(random), i)
		}
		writer.CloseWithError(buffered.Flush())
	}()

	cmd := testenv.Command(b, "replay", "--json", "--policy", testenv.WriteFile(b, "policy.yaml", replayPolicy), "-")
	cmd.Stdin = log
	var report struct{ Admitted int }
	err := json.Unmarshal([]byte(testenv.Output(b, cmd)), &report)
	if err != nil || report.Admitted != lines {
		b.Fatalf("%d of %d lines were admitted: %v", report.Admitted, lines, err)
	}
	return cmd.ProcessState.SysUsage().(*syscall.Rusage)
}
