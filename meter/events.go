package meter

import "bytes"

const dataField = "data:"

// eventStream takes the data out of server-sent events, however they are split
// into chunks. Lines may end with LF, CRLF or CR.
type eventStream struct {
	// column counts the bytes of the current line, up to the length of dataField.
	column int
	// isOther says that the current line is not a data line.
	isOther bool
	// afterCR says that the latest chunk ended with CR, so that an LF is no new line.
	afterCR bool
	// started says that the stream is past the place of a byte order mark.
	started bool
}

// read passes data to the documents, up to the end of an event at most. It
// returns how many bytes it used, and whether they ended an event.
func (s *eventStream) read(chunk []byte, to *documents) (used int, endedEvent bool) {
	if s.afterCR && chunk[0] == '\n' {
		used++
	}
	s.afterCR = false
	for !s.started && used < len(chunk) {
		if bytes.IndexByte(byteOrderMark, chunk[used]) < 0 {
			s.started = true
		} else {
			used++
		}
	}
	for used < len(chunk) {
		length := indexLineEnd(chunk[used:])
		if length < 0 {
			s.readPartOfLine(chunk[used:], to)
			return len(chunk), false
		}
		s.readPartOfLine(chunk[used:used+length], to)
		used += length
		if bytes.HasPrefix(chunk[used:], []byte("\r\n")) {
			used++
		}
		used++
		s.afterCR = used == len(chunk) && chunk[used-1] == '\r'
		if s.endLine(to) {
			return used, true
		}
	}
	return used, false
}

// lineEndWindow bounds each search, or text with only CRs would be searched for an LF again at each line.
const lineEndWindow = 512

// indexLineEnd finds the first CR or LF, or returns -1.
func indexLineEnd(text []byte) int {
	for start := 0; start < len(text); start += lineEndWindow {
		window := text[start:min(start+lineEndWindow, len(text))]
		line, _, _ := bytes.Cut(window, []byte("\n"))
		line, _, _ = bytes.Cut(line, []byte("\r"))
		if len(line) < len(window) {
			return start + len(line)
		}
	}
	return -1
}

func (s *eventStream) readPartOfLine(part []byte, to *documents) {
	for len(part) > 0 && s.column < len(dataField) {
		s.isOther = s.isOther || part[0] != dataField[s.column]
		s.column++
		part = part[1:]
	}
	if !s.isOther {
		to.read(part)
	}
}

// endLine reports whether the line was empty, which ends an event.
func (s *eventStream) endLine(to *documents) bool {
	isEmpty := s.column == 0
	if isEmpty {
		to.cut()
	} else if !s.isOther {
		to.read([]byte("\n"))
	}
	s.column = 0
	s.isOther = false
	return isEmpty
}
