package accesslog

import (
	"strings"
	"time"
)

// textParser reads the formats whose fields stand in a fixed order.
type textParser struct {
	fields []string
	// Many lines in a row have the same time, which is slow to parse in the combined format.
	lastTimeText string
	lastTime     time.Time
}

// splitFields appends a line's fields. A field is a word, or stands in "quotes" or [brackets].
func splitFields(fields []string, line string) []string {
	for {
		line = strings.TrimLeft(line, " ")
		if line == "" {
			return fields
		}
		var field string
		switch line[0] {
		case '"':
			field, line = cutQuoted(line[1:])
		case '[':
			field, line, _ = strings.Cut(line[1:], "]")
		default:
			field, line, _ = strings.Cut(line, " ")
		}
		fields = append(fields, field)
	}
}

// cutQuoted ends a field at a quote that a space follows. Envoy does not escape
// the quotes in a value, and Apache does so with a backslash.
func cutQuoted(text string) (field, rest string) {
	for from := 0; ; {
		found := strings.Index(text[from:], `" `)
		if found < 0 {
			return strings.TrimSuffix(text, `"`), ""
		}
		end := from + found
		if end == 0 || text[end-1] != '\\' {
			return text[:end], text[end+2:]
		}
		from = end + 1
	}
}

// setRequestLine reads "GET /path HTTP/1.1".
func (e *Entry) setRequestLine(line string) {
	var rest string
	e.Method, rest, _ = strings.Cut(line, " ")
	e.Target, _, _ = strings.Cut(rest, " ")
}

// The places of the fields in Envoy's default format.
const (
	envoyStart        = 0
	envoyRequest      = 1
	envoyStatus       = 2
	envoyBytesIn      = 4
	envoyDuration     = 6
	envoyForwardedFor = 8
	envoyUserAgent    = 9
	envoyHost         = 11
	envoyFields       = 13
)

// Istio's default format is Envoy's with three more fields before envoyBytesIn,
// and six more at the end. istioClient is the place once those three are gone.
const (
	istioInserted = 3
	istioFields   = envoyFields + istioInserted + 6
	istioClient   = 16
)

func (p *textParser) parseEnvoy(line string, e *Entry) error {
	p.fields = splitFields(p.fields[:0], line)
	fields := p.fields
	if len(fields) < envoyFields {
		return errFormat
	}
	// In Envoy's own format that field is a count of bytes.
	isIstio := len(fields) >= istioFields && strings.Trim(fields[envoyBytesIn], "0123456789") != ""
	if isIstio {
		fields = append(fields[:envoyBytesIn], fields[envoyBytesIn+istioInserted:]...)
		e.Client = orEmpty(fields[istioClient])
	}

	err := e.setStart(fields[envoyStart])
	if err != nil {
		return err
	}
	e.setRequestLine(fields[envoyRequest])
	e.ForwardedFor = orEmpty(fields[envoyForwardedFor])
	e.UserAgent = orEmpty(fields[envoyUserAgent])
	e.Host = orEmpty(fields[envoyHost])
	err = e.setStatus(fields[envoyStatus])
	if err != nil {
		return err
	}
	return e.setDuration(fields[envoyDuration])
}

// The places of the fields in the combined format. The common format ends before
// the user agent, and nginx's packages add x-forwarded-for.
const (
	combinedPeer         = 0
	combinedUser         = 2
	combinedTime         = 3
	combinedRequest      = 4
	combinedStatus       = 5
	commonFields         = 7
	combinedUserAgent    = 8
	combinedForwardedFor = 9
)

const combinedTimeLayout = "02/Jan/2006:15:04:05 -0700"

func (p *textParser) parseCombined(line string, e *Entry) error {
	p.fields = splitFields(p.fields[:0], line)
	fields := p.fields
	if len(fields) < commonFields {
		return errFormat
	}
	// Apache's vhost_combined puts HOST:PORT first. Otherwise the second field is identd's, which is not in use.
	if len(fields) > commonFields && fields[1] != absent && strings.Contains(fields[0], ":") {
		e.Host = fields[0]
		fields = fields[1:]
	}
	if fields[combinedTime] != p.lastTimeText {
		start, err := time.Parse(combinedTimeLayout, fields[combinedTime])
		if err != nil {
			return errFormat
		}
		p.lastTimeText = fields[combinedTime]
		p.lastTime = start.UTC()
	}
	e.Start = p.lastTime
	e.Peer = fields[combinedPeer]
	e.User = orEmpty(fields[combinedUser])
	e.setRequestLine(fields[combinedRequest])
	if len(fields) > combinedUserAgent {
		e.UserAgent = orEmpty(fields[combinedUserAgent])
	}
	if len(fields) > combinedForwardedFor {
		e.ForwardedFor = orEmpty(fields[combinedForwardedFor])
	}
	return e.setStatus(fields[combinedStatus])
}
