// Package accesslog reads the access logs of Envoy, web servers and balancers, and
// gives their requests in the order in which they began.
package accesslog

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// Entry is one logged request. Text that the log lacks is "".
type Entry struct {
	Start time.Time
	// Duration is 0 where HasDuration is false.
	Duration    time.Duration
	HasDuration bool
	// Status is 0 if the request ended before it had one.
	Status int

	Method, Target, Host string
	// Peer is the other end of the proxy's connection, and Client is the client as the proxy found it.
	Peer, Client            string
	ForwardedFor, UserAgent string
	// User is the user name of Basic authorization.
	User string
	// Account and Plan are plangate's own, where the log has its metadata.
	Account, Plan string
	// Headers has those of Options.Headers that a JSON line holds.
	Headers []Header
}

// Header is a request header. Its name is in lower case.
type Header struct{ Name, Value string }

// End is when the request ended, which is when its line was written.
func (e *Entry) End() time.Time { return e.Start.Add(e.Duration) }

// These errors repeat nothing of the line, which may hold a key.
var (
	errFormat   = errors.New("it is not in Envoy's default format, JSON, the combined format or that of AWS's ALB")
	errTime     = errors.New("it has no time that can be read")
	errRequest  = errors.New("it has no method and path")
	errStatus   = errors.New("its status is not a number up to 999")
	errDuration = errors.New("its duration is not a number of milliseconds")
)

// absent is how logs write a value that a request does not have.
const absent = "-"

func orEmpty(value string) string {
	if value == absent {
		return ""
	}
	return value
}

// timeLayouts are RFC 3339, and what strftime makes of it with %z or a space.
var timeLayouts = []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05Z0700"}

func (e *Entry) setStart(text string) error {
	for _, layout := range timeLayouts {
		start, err := time.Parse(layout, text)
		if err == nil {
			e.Start = start
			return nil
		}
	}
	return errTime
}

func (e *Entry) setStatus(text string) error {
	status, err := strconv.Atoi(text)
	if err != nil || status < 0 || status > 999 {
		return errStatus
	}
	e.Status = status
	return nil
}

// longestRequest bounds a duration, so that adding it to a time cannot overflow.
const longestRequest = 365 * 24 * time.Hour

func (e *Entry) setDuration(milliseconds string) error {
	if orEmpty(milliseconds) == "" {
		return nil
	}
	n, err := strconv.ParseInt(milliseconds, 10, 64)
	if err != nil || n < 0 || n > longestRequest.Milliseconds() {
		return errDuration
	}
	e.Duration = time.Duration(n) * time.Millisecond
	e.HasDuration = true
	return nil
}

// check rejects a line that is of no HTTP request, such as that of a TCP proxy.
func (e *Entry) check() error {
	if e.Start.Unix() <= 0 {
		return errTime
	}
	if e.Method == "" || !strings.HasPrefix(e.Target, "/") {
		return errRequest
	}
	return nil
}
