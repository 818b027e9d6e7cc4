package backup

import (
	"bytes"
	"compress/gzip"
	"io"
	"slices"
	"testing"
)

func TestLinesThatChangeWhileTheFileIsUnpackedAreNoticed(t *testing.T) {
	var file bytes.Buffer
	writer, err := NewWriter(&file, now)
	must(t, err)
	must(t, writer.Write([]Item{{Kind: Entry, Name: "a"}, {Kind: Entry, Name: "b"}, {Kind: Line, Name: "c"}}))
	must(t, writer.Close())
	unpacked, err := gzip.NewReader(&file)
	must(t, err)
	text, err := io.ReadAll(unpacked)
	must(t, err)
	lines := slices.Collect(bytes.Lines(text))

	verify := func(parts ...[][]byte) error {
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		_, err := packer.Write(bytes.Join(slices.Concat(parts...), nil))
		must(t, err)
		must(t, packer.Close())
		_, err = Verify(&packed)
		return err
	}
	must(t, verify(lines))
	for i := range lines {
		if verify(lines[:i]) == nil {
			t.Errorf("the first %d of %d lines pass", i, len(lines))
		}
		if verify(lines[:i], lines[i+1:]) == nil {
			t.Errorf("the file passes without line %d", i+1)
		}
		if verify(lines, lines[i:i+1]) == nil {
			t.Errorf("line %d passes after the end", i+1)
		}
	}
}
