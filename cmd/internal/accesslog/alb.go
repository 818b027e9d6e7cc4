package accesslog

import (
	"slices"
	"strings"
	"time"
)

// The places of the fields in the log of AWS's Application Load Balancer. AWS adds
// further ones at the end.
const (
	albEnd       = 1
	albClient    = 3
	albStatus    = 8
	albRequest   = 12
	albUserAgent = 13
	albStart     = 21
)

// albTypes are the values of its first field.
var albTypes = []string{"http", "https", "h2", "grpcs", "ws", "wss"}

func isALB(line string) bool {
	first, _, _ := strings.Cut(line, " ")
	return slices.Contains(albTypes, first)
}

func (p *textParser) parseALB(line string, e *Entry) error {
	p.fields = splitFields(p.fields[:0], line)
	fields := p.fields
	if len(fields) <= albStart {
		return errFormat
	}
	err := e.setStart(fields[albStart])
	if err != nil {
		return err
	}
	end, err := time.Parse(time.RFC3339, fields[albEnd])
	if err != nil {
		return errTime
	}
	e.Duration = max(end.Sub(e.Start), 0)
	e.HasDuration = true

	// The address always has a port, so that of IPv6 needs no brackets.
	portAt := strings.LastIndex(fields[albClient], ":")
	if portAt < 0 {
		return errFormat
	}
	e.Peer = fields[albClient][:portAt]
	e.UserAgent = orEmpty(fields[albUserAgent])

	// The target is a whole URL, with its path as the client sent it.
	e.setRequestLine(fields[albRequest])
	_, hostAndPath, _ := strings.Cut(e.Target, "://")
	pathAt := strings.Index(hostAndPath, "/")
	if pathAt < 0 {
		return errRequest
	}
	e.Host = hostAndPath[:pathAt]
	e.Target = hostAndPath[pathAt:]

	if fields[albStatus] == absent {
		return nil
	}
	return e.setStatus(fields[albStatus])
}
