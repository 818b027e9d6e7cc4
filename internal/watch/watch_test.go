package watch

import (
	"errors"
	"os"
	"path/filepath"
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

func TestAFileWhoseWriterPausesIsNotLoadedHalfWritten(t *testing.T) {
	r := newRig(t)
	r.write("plans\nkeys\n")
	r.after(2*settleFor, "plans\nkeys\n")
	r.must(os.Remove(r.file))
	r.after(pollEvery, "plans\nkeys\n")
	for _, part := range []string{"", "other plans\n", "other plans\nke"} {
		r.write(part)
		r.after(settleShorterFor, "plans\nkeys\n")
	}
	r.write("other plans\nkeys\n")
	r.after(2*settleFor, "plans\nkeys\n", "other plans\nkeys\n")
}

func TestAShorterFileLoadsSoonIfItIsRenamedIntoPlaceAndElseLater(t *testing.T) {
	r := newRig(t)
	r.write("a\nb\nc\n")
	r.after(2*settleFor, "a\nb\nc\n")
	other := filepath.Join(t.TempDir(), "other")
	r.must(os.WriteFile(other, []byte("a\nb\n"), 0o600))
	r.must(os.Rename(other, r.file))
	r.after(2*settleFor, "a\nb\nc\n", "a\nb\n")
	r.write("a\n")
	r.after(settleShorterFor+pollEvery, "a\nb\nc\n", "a\nb\n", "a\n")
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
