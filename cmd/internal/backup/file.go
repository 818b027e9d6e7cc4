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

// A file is JSON Lines in gzip, whose checksum shows any damage. The first line is a
// header, and the last a trailer, which shows lines that were lost while the file was
// unpacked. Each other line is an Item.

const (
	// fileVersion is that of the format.
	fileVersion = 3
	// trailerSince is the first version with a trailer.
	trailerSince = 2
)

// maxLine is the most bytes in an item's line.
const maxLine = 2 << 20

type header struct {
	Version int       `json:"plangate_backup"`
	Began   time.Time `json:"began"`
}

type trailer struct {
	// Total counts the items. It is nil in any other line.
	Total *int64 `json:"total_items"`
}

var (
	errNoBackup = errors.New("it is not a file that plangate backup wrote")
	errCutShort = errors.New("it is cut short")
)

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
func (w *Writer) Close() error {
	err := w.encoder.Encode(trailer{Total: new(w.Counts.Total())})
	if err != nil {
		return err
	}
	return w.compressor.Close()
}

// Contents describes a whole file.
type Contents struct {
	// ID is a digest of the file.
	ID         string    `json:"id"`
	Began      time.Time `json:"began"`
	Namespaces []string  `json:"namespaces"`
	Counts     Counts    `json:"counts"`
	// Tables are those of the books that have rows.
	Tables []string `json:"tables,omitempty"`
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
		if item.Kind == Row && !slices.Contains(contents.Tables, item.Name) {
			contents.Tables = append(contents.Tables, item.Name)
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
	head, err := readHeader(lines.Bytes())
	if err != nil {
		return began, err
	}
	hasTrailer, err := readItems(lines, visit)
	if err == nil && !hasTrailer && head.Version >= trailerSince {
		err = errCutShort
	}
	return head.Began, err
}

func readHeader(line []byte) (head header, err error) {
	err = json.Unmarshal(line, &head)
	if err != nil || head.Version < 1 {
		return head, errNoBackup
	}
	if head.Version > fileVersion {
		return head, fmt.Errorf("its format has version %d, from a later plangate; this one reads up to %d", head.Version, fileVersion)
	}
	return head, nil
}

// readItems reads all that follows the header.
func readItems(lines *bufio.Scanner, visit func(Item) error) (hasTrailer bool, err error) {
	var count int64
	for lines.Scan() {
		var line struct {
			Item
			trailer
		}
		err = json.Unmarshal(lines.Bytes(), &line)
		switch {
		case err != nil:
			return false, damaged(errors.Join(lines.Err(), err))
		case hasTrailer:
			return false, damaged(errors.New("there are lines after its end"))
		case line.Total == nil:
			count++
			err = visit(line.Item)
		case *line.Total != count:
			err = damaged(fmt.Errorf("it was written with %d items, and has %d", *line.Total, count))
		default:
			hasTrailer = true
		}
		if err != nil {
			return false, err
		}
	}
	if lines.Err() != nil {
		return false, damaged(lines.Err())
	}
	return hasTrailer, nil
}

func damaged(cause error) error {
	if errors.Is(cause, io.ErrUnexpectedEOF) {
		return errCutShort
	}
	return fmt.Errorf("it is damaged: %w", cause)
}

// validate says why an item cannot be restored.
func (item Item) validate() error {
	isOfRecord := item.Kind == Record || item.Kind == Deposit
	switch {
	case !slices.Contains([]Kind{Record, Row, Deposit, Entry, Line, Unreadable}, item.Kind):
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
