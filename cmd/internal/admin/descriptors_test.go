package admin

import (
	"path/filepath"

	"go.uber.org/zap"

	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/ratelimit/descriptors"
	"github.com/plangate/plangate/store/memstore"
)

// serveDescriptors gives the client's API one descriptor file.
func (c *client) serveDescriptors(file string) {
	folder := filepath.Dir(testenv.WriteFile(c.t, "descriptors.yaml", file))
	counters := memstore.New(memstore.Options{})
	c.t.Cleanup(func() { _ = counters.Close() })
	c.api.descriptors = descriptors.New(counters, descriptors.Options{Namespace: "n", Log: zap.NewNop()})
	c.api.descriptors.SetConfig(must(descriptors.Load(folder, descriptors.ReadOptions{})))
}
