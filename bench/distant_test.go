package bench

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sys/unix"

	"github.com/plangate/plangate/internal/testing/testenv"
)

// BenchmarkDistantRedis measures decisions on a Redis that is some milliseconds
// away. With -peer-program it measures envoyproxy/ratelimit beside plangate.
func BenchmarkDistantRedis(b *testing.B) {
	for _, milliseconds := range []time.Duration{1, 5, 20, 50} {
		delay := milliseconds * time.Millisecond
		b.Run(delay.String(), func(b *testing.B) {
			var subjects []subject
			if *peerProgram != "" {
				subjects = append(subjects, distantPeer(b, delay))
			}
			server := testenv.StartRedis(b)
			address := startDelay(b, server.Address, delay)
			s := onMemory(b, policy(threeWindows, ""), "--store", "redis://"+address)
			s.redis = server
			subjects = append(subjects, s.rateLimit("plangate", baseCaller))

			title := fmt.Sprintf("A Redis whose PING takes %.2f ms", pingTime(b, address).Seconds()*1e3)
			tripsInARun := max(int(300*time.Millisecond/delay), 25)
			for _, inFlight := range []int{64, 4} {
				compare(b, title, inFlight, inFlight*tripsInARun, subjects...)
			}
		})
	}
}

// BenchmarkFirstLookup counts the round trips to Redis in a key's first call. Redis
// is so far away that all else takes no time to speak of.
func BenchmarkFirstLookup(b *testing.B) {
	billing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"plan": "pro"}`)
	}))
	defer billing.Close()
	address := startDelay(b, testenv.StartRedis(b).Address, 100*time.Millisecond)
	text := fmt.Sprintf("plans: {pro: {limits: %s}}\nkeys: {lookup: {http: {url: %q}}}", threeWindows, billing.URL)
	row := onMemory(b, text, "--store", "redis://"+address).rateLimit("", key)

	const keys = 21
	trip := pingTime(b, address).Seconds()
	first := row.run(b, 1, keys).Latency(50).Seconds()
	second := row.run(b, 1, keys).Latency(50).Seconds()
	fmt.Printf("\nA key's first call takes %.1f round trips to Redis, and its second %.1f.\n\n", first/trip, second/trip)
}

// distantPeer starts envoyproxy/ratelimit with its defaults, on a Redis of its own.
func distantPeer(b *testing.B, delay time.Duration) subject {
	server := testenv.StartRedis(b)
	return peerSubject(b, server, startDelay(b, server.Address, delay))
}

// pingTime is the median time of a PING.
func pingTime(b *testing.B, address string) time.Duration {
	client := redis.NewClient(&redis.Options{Addr: address})
	defer client.Close()
	times := make([]time.Duration, 9)
	for i := range times {
		began := time.Now()
		err := client.Ping(b.Context()).Err()
		if err != nil {
			b.Fatal(err)
		}
		times[i] = time.Since(began)
	}
	slices.Sort(times)
	return times[len(times)/2]
}

// delayLine holds back pieces of data for a fixed time, and then writes them.
type delayLine chan piece

type piece struct {
	to   net.Conn
	data []byte
	due  time.Time
}

func (line delayLine) run() {
	for p := range line {
		// time.Sleep can wake a millisecond late, which would double the shortest delay.
		for time.Now().Before(p.due) {
			wait := unix.NsecToTimeval(max(time.Until(p.due), 0).Nanoseconds())
			_, _ = unix.Select(0, nil, nil, nil, &wait) // After a signal, the loop waits again.
		}
		_, _ = p.to.Write(p.data) // The next read of that connection fails too.
	}
}

// startDelay returns the address of a relay that holds back the target's replies for a time.
func startDelay(b *testing.B, target string, delay time.Duration) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = listener.Close() })
	line := make(delayLine, 4096)
	go line.run()
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relayWithDelay(client, target, line, delay)
		}
	}()
	return listener.Addr().String()
}

func relayWithDelay(client net.Conn, target string, line delayLine, delay time.Duration) {
	defer client.Close()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	go func() {
		defer server.Close()
		readAll(client, func(data []byte) { _, _ = server.Write(data) }) // A failure ends the reading below.
	}()
	readAll(server, func(data []byte) {
		line <- piece{to: client, data: slices.Clone(data), due: time.Now().Add(delay)}
	})
}

// readAll hands over each read of a connection, until it ends.
func readAll(from net.Conn, take func(data []byte)) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		take(buffer[:n])
	}
}
