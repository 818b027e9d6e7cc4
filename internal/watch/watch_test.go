package watch

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"
)

// rig watches a folder, on a clock of its own, and notes each content of its file that is applied.
type rig struct {
	*testing.T
	*Watcher
	dir, file  string
	now        time.Time
	applied    []string
	duringLoad func()
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t, Watcher: New(zap.NewNop(), prometheus.NewRegistry()), dir: t.TempDir(), duringLoad: func() {}}
	r.file = filepath.Join(r.dir, "file")
	r.write("first")
	r.must(r.Add(Source{Name: "test", Paths: []string{r.dir}, Load: func() (func() error, error) {
		content, err := os.ReadFile(r.file)
		r.duringLoad()
		if len(content) == 0 {
			return nil, errors.Join(err, errors.New("empty"))
		}
		return func() error { r.applied = append(r.applied, string(content)); return nil }, nil
	}}))
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) write(content string) { r.must(os.WriteFile(r.file, []byte(content), 0o600)) }

func (r *rig) after(d time.Duration, want ...string) {
	r.Helper()
	for end := r.now.Add(d); r.now.Before(end); r.now = r.now.Add(pollEvery) {
		r.poll(r.now, false)
	}
	if !slices.Equal(r.applied[1:], want) {
		r.Fatalf("applied %q, want %q", r.applied[1:], want)
	}
}

func TestAChangeLoadsOnceItHasSettled(t *testing.T) {
	r := newRig(t)
	for _, part := range []string{"s", "sec", "second"} {
		r.write(part)
		r.after(settleFor)
	}
	r.after(time.Minute, "second")
	r.write("")
	r.after(time.Minute, "second")
	r.write("third")
	r.poll(r.now, true)
	r.after(time.Minute, "second", "third")
}

func TestAFileThatChangesWhileItLoadsIsNotApplied(t *testing.T) {
	r := newRig(t)
	r.write("sec")
	r.duringLoad = func() { r.write("second") }
	r.after(time.Minute, "second")
}

func TestAFileOpenForWritingWaits(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells")
	}
	r := newRig(t)
	file, err := os.Create(r.file)
	r.must(err)
	_, err = file.WriteString("second")
	r.must(err)
	r.after(awaitWriterFor / 2)
	r.must(file.Close())
	r.after(pollEvery, "second")
}

func TestAFolderChangesWithItsVisibleFiles(t *testing.T) {
	r := newRig(t)
	r.must(os.WriteFile(filepath.Join(r.dir, ".file.swp"), nil, 0o600))
	r.after(time.Minute)
	r.must(os.Mkdir(filepath.Join(r.dir, "inner"), 0o700))
	r.must(os.Symlink(r.dir, filepath.Join(r.dir, "inner", "loop")))
	r.after(time.Minute, "first")
	r.must(os.WriteFile(filepath.Join(r.dir, "inner", "more"), nil, 0o600))
	r.after(time.Minute, "first", "first")
}

func TestAConfigMapsSwapLoadsAtTheNextPoll(t *testing.T) {
	r := newRig(t)
	r.must(os.Remove(r.file))
	r.must(os.Symlink("..data/file", r.file))
	var want []string
	for _, content := range []string{"second", "third"} {
		r.must(os.Mkdir(filepath.Join(r.dir, ".."+content), 0o700))
		r.must(os.WriteFile(filepath.Join(r.dir, ".."+content, "file"), []byte(content), 0o600))
		r.must(os.Symlink(".."+content, filepath.Join(r.dir, "..data_tmp")))
		r.must(os.Rename(filepath.Join(r.dir, "..data_tmp"), filepath.Join(r.dir, "..data")))
		want = append(want, content)
		r.after(pollEvery, want...)
	}
}
