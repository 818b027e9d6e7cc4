package accesslog

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

func readAll(texts ...string) (entries []Entry, unreadable []Unreadable, err error) {
	var logs []Log
	for i, text := range texts {
		logs = append(logs, Log{Name: fmt.Sprint("log", i), Reader: strings.NewReader(text)})
	}
	options := Options{
		Headers:    []string{"x-api-key"},
		Unreadable: func(line Unreadable) { unreadable = append(unreadable, line) },
	}
	for entry, err := range Read(logs, options) {
		if err != nil {
			return entries, unreadable, err
		}
		entry.Start = entry.Start.UTC()
		entries = append(entries, *entry)
	}
	return entries, unreadable, nil
}

func gzipped(t *testing.T, text string) string {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, err := io.WriteString(w, text)
	if err != nil || w.Close() != nil {
		t.Fatal("gzip failed")
	}
	return zipped.String()
}

var noon = time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)

func envoyLine(start time.Time, milliseconds int) string {
	const format = `[%s] "GET /a HTTP/1.1" 200 - 0 2 %d 1 "192.0.2.1" "curl" "id" "api.example" "10.0.0.1:80"` + "\n"
	return fmt.Sprintf(format, start.Format("2006-01-02T15:04:05.000Z"), milliseconds)
}

func TestEachFormatIsReadHoweverItsFileWasSaved(t *testing.T) {
	base := Entry{Start: noon, Status: 404, Method: "POST", Target: "/a?b=c", UserAgent: `a "b"c d`, ForwardedFor: "192.0.2.1,10.0.0.1"}
	timed := base
	timed.Duration = 25 * time.Millisecond
	timed.HasDuration = true
	timed.Host = "api.example"
	meshed := timed
	meshed.Client = "10.0.0.1:5000"
	keyed := timed
	keyed.Account = "acme"
	keyed.Plan = "pro"
	keyed.Headers = []Header{{"x-api-key", "k"}}
	combined := base
	combined.Peer = "2001:db8::1"
	combined.User = "ann"
	combined.UserAgent = `a \"b\" c`
	common := Entry{Start: noon, Status: 200, Method: "GET", Target: "/", Peer: "192.0.2.1"}
	hosted := combined
	hosted.Host = "api.example:443"
	hosted.ForwardedFor = ""
	balanced := Entry{
		Start: noon, Duration: 25 * time.Millisecond, HasDuration: true, Status: 404,
		Method: "POST", Target: "/a?b=c", Host: "api.example:443", Peer: "2001:db8::1", UserAgent: "a | b",
	}

	const start = `[2026-03-01T12:00:00.000Z] "POST /a?b=c HTTP/2" 404 NR `
	const rest = `0 9 25 - "192.0.2.1,10.0.0.1" "a "b"c d" "id" "api.example" "-"`
	const shared = `"method":"POST","response_code":404,"duration":"25","upstream":{"path":"/no"},"x":null}`
	for line, want := range map[string]Entry{
		start + rest: timed,
		start + `route_not_found - "-" ` + rest + ` - - 10.0.0.2:80 10.0.0.1:5000 - -`: meshed,

		`{"start_time":"2026-03-01T13:00:00+01:00",":authority":"api.example","x-envoy-origin-path":"/a?b=c",` +
			`"downstream_remote_address":"10.0.0.1:5000","x-forwarded-for":"192.0.2.1,10.0.0.1","user-agent":"a \"b\"c d",` + shared: meshed,
		`{"@timestamp":"2026-03-01 13:00:00.000+0100","authority":"api.example","path":"/a?b=c","account":"acme","plan":"pro",` +
			`"X_Api_Key":"k","x_forwarded_for":"192.0.2.1,10.0.0.1","user_agent":"a \"b\"c d",` + shared: keyed,

		`2001:db8::1 - ann [01/Mar/2026:05:00:00 -0700] "POST /a?b=c HTTP/1.1" 404 9 "-" "a \"b\" c" "192.0.2.1,10.0.0.1"`: combined,
		`192.0.2.1 - - [01/Mar/2026:12:00:00 +0000] "GET / HTTP/1.0" 200 -`:                                                common,

		`api.example:443 2001:db8::1 - ann [01/Mar/2026:05:00:00 -0700] "POST /a?b=c HTTP/1.1" 404 9 "-" "a \"b\" c"`: hosted,

		`h2 2026-03-01T12:00:00.025000Z app/shop/1a2b 2001:db8::1:5000 10.0.0.2:80 0.001 0.023 0.001 404 404 9 9 ` +
			`"POST https://api.example:443/a?b=c HTTP/2.0" "a | b" TLS_AES_128_GCM_SHA256 TLSv1.3 arn:targets "Root=1-2-3" ` +
			`"api.example" "arn:certificate" 0 2026-03-01T12:00:00.000000Z "forward" "-" "-" "10.0.0.2:80" "404" "-" "-" TID_1`: balanced,
	} {
		const stamp = "2026-03-01T12:00:01.000000000Z "
		for _, text := range []string{
			line, "\ufeff" + line + " \r\n\r\n", gzipped(t, line+"\n"),
			"envoy-1  | " + line + "\nenvoy-1  | \n", "shop_envoy.1 | " + stamp + line, stamp + line, "[pod/edge-5d/envoy] " + line,
		} {
			entries, unreadable, err := readAll(text)
			if err != nil || unreadable != nil || !reflect.DeepEqual(entries, []Entry{want}) {
				t.Errorf("%q:\n got %+v, %v, %v\nwant %+v", text, entries, unreadable, err, want)
			}
		}
	}
}

func TestABadLineIsReportedAndTheRestAreRead(t *testing.T) {
	good := envoyLine(noon, 1)
	for line, cause := range map[string]error{
		strings.TrimSpace(good) + "\r" + good:              errCarriageReturn,
		"a secret\n":                                       errFormat,
		"https " + good[:60] + "\n":                        errFormat,
		good[:60] + "\n":                                   errFormat,
		strings.Repeat("x", 3*maxLine) + "\n":              errTooLong,
		strings.Replace(good, "2026", "then", 1):           errTime,
		strings.Replace(good, "GET /a", "- -", 1):          errRequest,
		strings.Replace(good, " 200 ", " OK ", 1):          errStatus,
		strings.Replace(good, " 2 1 1", " 2 -5 1", 1):      errDuration,
		`{"method":"GET","path":"/"` + "\n":                errJSON,
		`{"method":"GET","path":"/"}` + "\n":               errTime,
		`{"time":"2026-03-01T12:00:00Z","msg":"a"}` + "\n": errRequest,
	} {
		entries, unreadable, err := readAll(good + line + good)
		if err != nil || len(entries) != 2 || !slices.Equal(unreadable, []Unreadable{{"log0", 2, cause.Error()}}) {
			t.Errorf("%.80q: %d entries, %v, %v; want the cause %q", line, len(entries), unreadable, err, cause)
		}
	}
}

func TestACutArchiveIsAnError(t *testing.T) {
	whole := gzipped(t, strings.Repeat(envoyLine(noon, 1), 100))
	_, _, err := readAll(whole[:len(whole)-10])
	if err == nil || !strings.Contains(err.Error(), "log0") {
		t.Errorf("the error is %v", err)
	}
}

func TestEntriesComeInOrderOfTheirStartAcrossLogs(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	const lines = 2*ReorderLines + 1000
	// Two proxies log at the same time, and the first one's file is rotated halfway.
	var texts [3]strings.Builder
	for i := range lines {
		took := random.IntN(5000)
		log := i % 2
		if log == 0 && i < lines/2 {
			log = 2
		}
		texts[log].WriteString(envoyLine(noon.Add(time.Duration(i-took)*time.Millisecond), took))
	}
	entries, _, err := readAll(texts[0].String(), texts[1].String(), texts[2].String())
	inOrder := slices.IsSortedFunc(entries, func(a, b Entry) int { return a.Start.Compare(b.Start) })
	if err != nil || len(entries) != lines || !inOrder {
		t.Errorf("%d entries of %d, in order: %v, %v", len(entries), lines, inOrder, err)
	}
}
