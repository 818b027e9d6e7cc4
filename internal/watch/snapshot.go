package watch

import (
	"fmt"
	"hash/maphash"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Fingerprint stands for the names and contents of some files, or the errors in reading them.
type Fingerprint uint64

// FingerprintOf reads files and folders as a Source's Paths are read.
func FingerprintOf(paths ...string) Fingerprint { return read(paths).fingerprint }

// snapshot is one reading of a source's files.
type snapshot struct {
	fingerprint Fingerprint
	files       []string
	hash        maphash.Hash
}

var seed = maphash.MakeSeed()

func read(paths []string) *snapshot {
	s := new(snapshot)
	s.hash.SetSeed(seed)
	for _, path := range paths {
		s.add(path, nil)
	}
	s.fingerprint = Fingerprint(s.hash.Sum64())
	return s
}

// add leaves out pipes and devices, which can be read only once, and links back to a parent.
func (s *snapshot) add(path string, parents []os.FileInfo) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
	case info.Mode().IsRegular():
		err = s.addFile(path)
	case info.IsDir() && !isAmong(info, parents):
		err = s.addFolder(path, append(parents, info))
	}
	fmt.Fprintf(&s.hash, "\x00%s\x00%v\x00", path, err)
}

func isAmong(folder os.FileInfo, folders []os.FileInfo) bool {
	return slices.ContainsFunc(folders, func(other os.FileInfo) bool { return os.SameFile(other, folder) })
}

func (s *snapshot) addFolder(path string, parents []os.FileInfo) error {
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			s.add(filepath.Join(path, entry.Name()), parents)
		}
	}
	return err
}

func (s *snapshot) addFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	s.files = append(s.files, path)
	_, err = io.Copy(&s.hash, file)
	return err
}
