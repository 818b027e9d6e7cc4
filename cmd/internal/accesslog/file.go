package accesslog

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
)

// Log is one access log, gzipped or not.
type Log struct {
	// Name is what messages call it.
	Name string
	io.Reader
}

// maxLine is the longest line that is read, in bytes. Envoy takes 60 KiB of headers by default.
const maxLine = 128 << 10

var (
	errTooLong        = fmt.Errorf("it is longer than %d KiB", maxLine>>10)
	errCarriageReturn = errors.New("it has a carriage return inside; lines must end with a line feed")
)

var (
	gzipMagic     = []byte{0x1f, 0x8b}
	byteOrderMark = []byte("\ufeff")
)

// containerPrefix is what docker compose logs and kubectl logs --prefix put before a
// line, and then the time that --timestamps adds.
var containerPrefix = regexp.MustCompile(`^(?:[\w.-]+ +\|(?: +|$)|\[pod/\S+\] )?(?:\d{4}-\d\d-\d\dT\S+ )?`)

// file gives one log's entries in the order of its lines.
type file struct {
	name       string
	lines      *bufio.Reader
	lineNumber int
	text       textParser
	json       jsonParser
	unreadable func(Unreadable)
}

func openFile(log Log, options Options) (*file, error) {
	lines := bufio.NewReaderSize(log, maxLine)
	start, _ := lines.Peek(len(gzipMagic)) // A failure comes again with the first line.
	if bytes.Equal(start, gzipMagic) {
		unzipped, err := gzip.NewReader(lines)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", log.Name, err)
		}
		lines = bufio.NewReaderSize(unzipped, maxLine)
	}
	return &file{name: log.Name, lines: lines, json: newJSONParser(options.Headers), unreadable: options.Unreadable}, nil
}

// next returns the next entry, or nil at the end of the log.
func (f *file) next() (*Entry, error) {
	for {
		line, err := f.readLine()
		switch {
		case errors.Is(err, io.EOF):
			return nil, nil
		case errors.Is(err, errTooLong):
			f.reportUnreadable(err)
			continue
		case err != nil:
			return nil, fmt.Errorf("%s, after line %d: %w", f.name, f.lineNumber, err)
		case line == "":
			continue
		}
		entry := new(Entry)
		err = f.parse(line, entry)
		if err == nil {
			err = entry.check()
		}
		if err == nil {
			return entry, nil
		}
		f.reportUnreadable(err)
	}
}

// readLine returns a line without the space around it, or a container's prefix. It
// passes over the rest of one that is too long.
func (f *file) readLine() (string, error) {
	line, err := f.lines.ReadSlice('\n')
	isTooLong := errors.Is(err, bufio.ErrBufferFull)
	for errors.Is(err, bufio.ErrBufferFull) {
		_, err = f.lines.ReadSlice('\n')
	}
	lacksOnlyNewline := errors.Is(err, io.EOF) && len(line) > 0
	if err != nil && !lacksOnlyNewline {
		return "", err
	}
	f.lineNumber++
	if isTooLong {
		return "", errTooLong
	}
	line = bytes.TrimSpace(bytes.TrimPrefix(line, byteOrderMark))
	prefix := containerPrefix.Find(line)
	return string(line[len(prefix):]), nil
}

func (f *file) parse(line string, entry *Entry) error {
	if strings.Contains(line, "\r") {
		return errCarriageReturn
	}
	switch {
	case line[0] == '{':
		return f.json.parse(line, entry)
	case line[0] == '[':
		return f.text.parseEnvoy(line, entry)
	case isALB(line):
		return f.text.parseALB(line, entry)
	}
	return f.text.parseCombined(line, entry)
}

func (f *file) reportUnreadable(cause error) {
	f.unreadable(Unreadable{Log: f.name, Line: f.lineNumber, Cause: cause.Error()})
}
