package yamlread

import (
	"bytes"
	"strings"
)

// batchSize is about how many bytes of a list are parsed at once. A list is long if it has more.
const batchSize = 256 << 10

// findLongLists guesses where the long lists are, in order. None lies inside another.
func findLongLists(data []byte) []*longList {
	if len(data) <= batchSize {
		return nil
	}
	var lists []*longList
	for at := 0; at < len(data); {
		var cuts []int
		inBrackets := data[at] == '['
		switch {
		case data[at] == '#' && (at == 0 || isSpace(data[at-1])):
			at = indexFrom(data, at, '\n')
			continue
		case (at == 0 || data[at-1] == '\n') && isItemLine(data[at:]):
			cuts = cutAtDashes(data, at)
		case inBrackets && bytes.HasSuffix(bytes.TrimRight(data[:at], " \t\r\n"), []byte(":")):
			cuts = cutAtCommas(data, at+1)
		default:
			at++
			continue
		}
		if len(cuts) > 2 {
			lists = append(lists, newLongList(data, cuts, inBrackets))
		}
		at = cuts[len(cuts)-1]
	}
	return lists
}

// newLongList takes the offsets at which the batches start, and at which the last one ends.
func newLongList(data []byte, cuts []int, inBrackets bool) *longList {
	list := &longList{start: cuts[0], end: cuts[len(cuts)-1], inBrackets: inBrackets}
	list.linesBefore = countLines(data[:list.start])
	for i := 1; i < len(cuts); i++ {
		list.batches = append(list.batches, data[cuts[i-1]:cuts[i]])
	}
	return list
}

// cutAtDashes cuts a list with a "- " before each item into batches.
func cutAtDashes(data []byte, start int) []int {
	cuts := []int{start}
	listIndentation := indentation(data[start:])
	at := start
	for line := range bytes.Lines(data[start:]) {
		text := bytes.TrimSpace(line)
		isInsideItem := len(text) == 0 || text[0] == '#' || indentation(line) > listIndentation
		startsItem := indentation(line) == listIndentation && isItemLine(line)
		if !isInsideItem && !startsItem {
			break
		}
		if startsItem && at-cuts[len(cuts)-1] > batchSize {
			cuts = append(cuts, at)
		}
		at += len(line)
	}
	return append(cuts, at)
}

// cutAtCommas cuts a list in brackets, as JSON has them, into batches. The start
// is after its "[". If nothing closes it, there are no batches.
func cutAtCommas(data []byte, start int) []int {
	cuts := []int{start}
	depth := 0
	// previous is the last byte outside quotes and comments that is not a space.
	previous := byte('[')
	for at := start; at < len(data); at++ {
		c := data[at]
		switch {
		case isSpace(c):
			continue
		case c == '#' && isSpace(data[at-1]):
			at = indexFrom(data, at, '\n')
			continue
		case (c == '"' || c == '\'') && strings.IndexByte("[{,:'", previous) >= 0:
			at = closingQuote(data, at)
		case c == '[' || c == '{':
			depth++
		case (c == ']' || c == '}') && depth == 0:
			return append(cuts, at)
		case c == ']' || c == '}':
			depth--
		case c == ',' && depth == 0 && at-cuts[len(cuts)-1] > batchSize:
			cuts = append(cuts, at+1)
		}
		previous = c
	}
	return []int{len(data)}
}

// closingQuote returns the offset of the quote that closes the one at an offset.
func closingQuote(data []byte, opening int) int {
	if data[opening] == '\'' {
		return indexFrom(data, opening+1, '\'')
	}
	at := opening + 1
	for at < len(data) && data[at] != '"' {
		if data[at] == '\\' {
			at++
		}
		at++
	}
	return at
}

// indexFrom returns the offset of the next c, or the length of the data.
func indexFrom(data []byte, from int, c byte) int {
	if i := bytes.IndexByte(data[from:], c); i >= 0 {
		return from + i
	}
	return len(data)
}

func isItemLine(line []byte) bool {
	rest := line[indentation(line):]
	return len(rest) > 1 && rest[0] == '-' && isSpace(rest[1])
}

func indentation(line []byte) int { return len(line) - len(bytes.TrimLeft(line, " ")) }

func isSpace(c byte) bool { return c == ' ' || c == '\t' || c == '\r' || c == '\n' }

func countLines(text []byte) int { return bytes.Count(text, []byte("\n")) }
