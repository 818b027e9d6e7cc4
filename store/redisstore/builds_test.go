//go:build extra

package redisstore

import (
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/storetest"
)

func TestExtraConformanceOnOtherBuilds(t *testing.T) {
	for _, program := range []string{"redis-server-8", "valkey-server"} {
		t.Run(program, func(t *testing.T) {
			server := testenv.StartServer(t, program)
			storetest.Run(t, func(t *testing.T, clock func() time.Time) store.Store {
				server.Do(t, "flushall")
				return open(t, server.URL(), clock)
			})
		})
	}
}
