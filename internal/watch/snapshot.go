package watch

import (
	"bytes"
	"fmt"
	"hash/maphash"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Snapshot is one reading of some files.
type Snapshot struct {
	// digest stands for their names and contents, or the errors in reading them.
	digest maphash.Hash
	// files is by path.
	files map[string]fileState
}

type fileState struct {
	info  os.FileInfo
	lines int
}

var seed = maphash.MakeSeed()

// Read reads files and folders as a Source's Paths are read.
func Read(paths ...string) *Snapshot {
	s := &Snapshot{files: map[string]fileState{}}
	s.digest.SetSeed(seed)
	for _, path := range paths {
		s.add(path, nil)
	}
	return s
}

func (s *Snapshot) equals(other *Snapshot) bool { return s.digest.Sum64() == other.digest.Sum64() }

// looksHalfWritten reports whether a file has fewer lines than the one in force,
// without having been renamed over the one that was seen last.
func (s *Snapshot) looksHalfWritten(inForce, last *Snapshot) bool {
	for path, now := range s.files {
		before, existed := last.files[path]
		wasRenamed := existed && !os.SameFile(now.info, before.info)
		if now.lines < inForce.files[path].lines && !wasRenamed {
			return true
		}
	}
	return false
}

// isKubernetesVolume reports whether all files are in one. The kubelet writes those
// first, and then shows them at once by moving the link "..data".
func (s *Snapshot) isKubernetesVolume() bool {
	for path := range s.files {
		target, err := os.Readlink(path)
		if err != nil || !strings.HasPrefix(target, "..data/") {
			return false
		}
	}
	return len(s.files) > 0
}

// add leaves out pipes and devices, which can be read only once, and links back to a parent.
func (s *Snapshot) add(path string, parents []os.FileInfo) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
	case info.Mode().IsRegular():
		err = s.addFile(path, info)
	case info.IsDir() && !isAmong(info, parents):
		err = s.addFolder(path, append(parents, info))
	}
	fmt.Fprintf(&s.digest, "\x00%s\x00%v\x00", path, err)
}

func isAmong(folder os.FileInfo, folders []os.FileInfo) bool {
	return slices.ContainsFunc(folders, func(other os.FileInfo) bool { return os.SameFile(other, folder) })
}

func (s *Snapshot) addFolder(path string, parents []os.FileInfo) error {
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			s.add(filepath.Join(path, entry.Name()), parents)
		}
	}
	return err
}

func (s *Snapshot) addFile(path string, info os.FileInfo) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	var lines lineCounter
	_, err = io.Copy(io.MultiWriter(&s.digest, &lines), file)
	s.files[path] = fileState{info: info, lines: int(lines)}
	return err
}

// lineCounter counts the line breaks that are written to it.
type lineCounter int

func (c *lineCounter) Write(text []byte) (int, error) {
	*c += lineCounter(bytes.Count(text, []byte("\n")))
	return len(text), nil
}
