package bench

import (
	"testing"

	"github.com/plangate/plangate/internal/testing/testenv"
)

// descriptorSubject gets the files and the calls that the peer gets.
func descriptorSubject(b *testing.B) subject {
	redis := testenv.StartRedis(b)
	s := service{Plangate: testenv.StartPlangate(b, "--descriptors", "descriptors", "--store", redis.URL()), redis: redis}
	return s.subject("plangate, descriptor files", threeDescriptors(s.GRPC))
}

func BenchmarkDescriptorFiles(b *testing.B) {
	compare(b, "Descriptor files on Redis", 64, *calls, append(peerSubjects(b), descriptorSubject(b))...)
}
