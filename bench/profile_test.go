package bench

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"testing"
)

var profile = flag.String("profile", "", "where BenchmarkProfile writes a CPU profile for the build")

// BenchmarkProfile profiles one replica under each gRPC door, descriptor files and metered calls.
func BenchmarkProfile(b *testing.B) {
	if *profile == "" {
		b.Skip("needs -profile")
	}
	s := withBooks(b, policy(threeWindows, fmt.Sprintf(meteredRules, "")), "--admin-token", "bench", "--descriptors", "descriptors")
	subjects := []subject{s.rateLimit("ratelimit", baseCaller), s.extAuthz(b, "ext_authz"), s.subject("descriptors", threeDescriptors(s.GRPC))}
	api := startModel(b)
	metered := s.meteredProxy(b, "ext_proc", api.address)
	llmCalls := usualCalls()
	written := make(chan error)
	go func() { written <- fetchProfile(b, "http://"+s.Admin+"/debug/pprof/profile?seconds=25") }()
	for i := 0; ; i++ {
		select {
		case err := <-written:
			if err != nil {
				b.Fatal(err)
			}
			return
		default:
			subjects[i%len(subjects)].run(b, 64, 30_000)
			call := llmCalls[i%len(llmCalls)]
			api.run(b, metered, call, 32, 2000/call.slowness)
		}
	}
}

func fetchProfile(b *testing.B, url string) error {
	request, err := http.NewRequestWithContext(b.Context(), http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer bench")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return errors.Join(err, errors.New(response.Status))
	}
	return os.WriteFile(*profile, data, 0o600)
}
