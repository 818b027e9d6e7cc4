package backup

import (
	"bufio"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/plangate/plangate/internal/invalid"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

// A file is JSON Lines in gzip, whose checksum and length show any damage. The first
// line is a header, and each other an Item.

// fileVersion is that of the format.
const fileVersion = 1

// maxLine is the most bytes in an item's line.
const maxLine = 2 << 20

type header struct {
	Version int       `json:"plangate_backup"`
	Began   time.Time `json:"began"`
}

var errNoBackup = errors.New("it is not a file that plangate backup wrote")

// Writer writes a file.
type Writer struct {
	// Counts has the items written so far.
	Counts Counts

	compressor *gzip.Writer
	encoder    *json.Encoder
}

// NewWriter starts the file of a backup that began at some time.
func NewWriter(file io.Writer, began time.Time) (*Writer, error) {
	compressor, _ := gzip.NewWriterLevel(file, gzip.BestSpeed) // The level is valid.
	w := &Writer{Counts: Counts{}, compressor: compressor, encoder: json.NewEncoder(compressor)}
	return w, w.encoder.Encode(header{Version: fileVersion, Began: began.UTC().Truncate(time.Second)})
}

// Write adds some items.
func (w *Writer) Write(items []Item) error {
	for _, item := range items {
		err := w.encoder.Encode(item)
		if err != nil {
			return err
		}
		w.Counts[item.Kind]++
	}
	return nil
}

// Close ends the backup. A file without that end counts as cut.
func (w *Writer) Close() error { return w.compressor.Close() }

// Contents describes a whole file.
type Contents struct {
	// ID is a digest of the file.
	ID         string    `json:"id"`
	Began      time.Time `json:"began"`
	Namespaces []string  `json:"namespaces"`
	Counts     Counts    `json:"counts"`
}

// Verify reads a whole file, and fails if it is cut or damaged.
func Verify(file io.Reader) (Contents, error) {
	contents := Contents{Counts: Counts{}}
	digest := sha256.New()
	var err error
	contents.Began, err = Read(io.TeeReader(file, digest), func(item Item) error {
		contents.Counts[item.Kind]++
		if !slices.Contains(contents.Namespaces, item.Namespace) {
			contents.Namespaces = append(contents.Namespaces, item.Namespace)
		}
		return item.validate()
	})
	contents.ID = hex.EncodeToString(digest.Sum(nil))
	return contents, err
}

// Read visits each item of a file, and returns when the backup began. Damage may
// show only at the end, so Verify must come first.
func Read(file io.Reader, visit func(Item) error) (began time.Time, err error) {
	text, err := gzip.NewReader(file)
	if err != nil {
		return began, errNoBackup
	}
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, maxLine)
	lines.Scan()
	began, err = readHeader(lines.Bytes())
	if err != nil {
		return began, err
	}
	for lines.Scan() {
		var item Item
		err = json.Unmarshal(lines.Bytes(), &item)
		if err != nil {
			return began, damaged(errors.Join(lines.Err(), err))
		}
		err = visit(item)
		if err != nil {
			return began, err
		}
	}
	if lines.Err() != nil {
		return began, damaged(lines.Err())
	}
	return began, nil
}

func readHeader(line []byte) (began time.Time, err error) {
	var head header
	err = json.Unmarshal(line, &head)
	if err != nil || head.Version < 1 {
		return began, errNoBackup
	}
	if head.Version > fileVersion {
		return began, fmt.Errorf("its format has version %d, from a later plangate; this one reads up to %d", head.Version, fileVersion)
	}
	return head.Began, nil
}

func damaged(cause error) error {
	if errors.Is(cause, io.ErrUnexpectedEOF) {
		return errors.New("it is cut short")
	}
	return fmt.Errorf("it is damaged: %w", cause)
}

// validate says why an item cannot be restored.
func (item Item) validate() error {
	isOfRecord := item.Kind == Record || item.Kind == Deposit
	switch {
	case !slices.Contains([]Kind{Record, Deposit, Entry, Line, Unreadable}, item.Kind):
		return invalid.Errorf("it is damaged: an item is of the unknown kind %.40q", item.Kind)
	case item.Name == "" || isOfRecord && store.Namespace(item.Name) != item.Namespace:
		return invalid.Errorf("it is damaged: %.100q is no name in the namespace %.40q", item.Name, item.Namespace)
	case item.Kind != Record:
		return nil
	}
	_, err := ledger.Summarize(item.Data, time.Time{})
	if err != nil {
		return invalid.Errorf("%.100q: %w", item.Name, err)
	}
	return nil
}
