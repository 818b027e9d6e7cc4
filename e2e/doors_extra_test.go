//go:build extra

package e2e

import (
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
)

func TestExtraARollingDeployChargesACallOfTwoMinutes(t *testing.T) {
	t.Parallel()
	rollOut(t, 2*time.Minute)
}

func TestExtraUploadsWithNoKeyDoNotFillEnvoy(t *testing.T) {
	const clients = 100
	inEachShop(t, andModule("extproc"), uploadPolicy, newMockLLM, func(t *testing.T, s shop) {
		before := peakMegabytes(t, s.stack.proxy)
		allButTheEnd := strings.Repeat(" ", largeBody-1)
		var all sync.WaitGroup
		for range clients {
			u := s.beginUpload(chatPath, ofLength(largeBody))
			noError(t, u.SetWriteDeadline(time.Now().Add(testenv.Patience)))
			// Envoy closes the connection once it has answered.
			all.Go(func() { _, _ = io.WriteString(u, allButTheEnd) })
		}
		all.Wait()
		after := peakMegabytes(t, s.stack.proxy)
		t.Logf("Envoy's peak went from %d to %d MB", before, after)
		between(t, "the megabytes added, of the 800 sent", after-before, 0, 400)
	})
}
