package bench

import (
	"fmt"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testenv"
)

// BenchmarkDistantRedis measures decisions on a Redis that is some milliseconds
// away. A lone call's time stands for one round trip.
func BenchmarkDistantRedis(b *testing.B) {
	for _, roundTrip := range []time.Duration{time.Millisecond, 5 * time.Millisecond, 20 * time.Millisecond, 50 * time.Millisecond} {
		redis := testenv.StartRedis(b)
		s := onMemory(b, policy(threeWindows, ""), "--store", "redis://"+startDelay(b, redis.Address, roundTrip))
		s.redis = redis
		row := s.rateLimit("plangate", baseCaller)
		// Each round lasts about this many round trips.
		trips := int(500 * time.Millisecond / roundTrip)
		oneTrip := row.run(b, 1, trips).Latency(50)

		fmt.Printf("\nRedis %v away: a lone call takes %.2f ms\n\n", roundTrip, oneTrip.Seconds()*1e3)
		fmt.Println("| In flight | Decisions/s | Median ms | In round trips | p99 ms |\n|--:|--:|--:|--:|--:|")
		for _, inFlight := range []int{4, 64, 256} {
			n := min(inFlight*trips, *calls)
			row.run(b, inFlight, n)
			result := row.run(b, inFlight, n)
			median := result.Latency(50)
			fmt.Printf("| %d | %.0f | %.2f | %.2f | %.2f |\n", inFlight, float64(n)/result.Elapsed.Seconds(),
				median.Seconds()*1e3, median.Seconds()/oneTrip.Seconds(), result.Latency(99).Seconds()*1e3)
		}
	}
}

// startDelay returns the address of a relay that holds back the target's replies for a time.
func startDelay(b *testing.B, target string, delay time.Duration) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", target)
			if err != nil {
				_ = client.Close()
				continue
			}
			go forward(server, client, 0)
			go forward(client, server, delay)
		}
	}()
	return listener.Addr().String()
}

// forward writes what it reads, each piece a delay after it arrived.
func forward(to, from net.Conn, delay time.Duration) {
	type piece struct {
		data []byte
		due  time.Time
	}
	pieces := make(chan piece, 256)
	go func() {
		defer to.Close()
		for p := range pieces {
			time.Sleep(time.Until(p.due))
			_, _ = to.Write(p.data) // The other direction's read fails too, and ends this one.
		}
	}()
	defer close(pieces)
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		pieces <- piece{slices.Clone(buffer[:n]), time.Now().Add(delay)}
	}
}
