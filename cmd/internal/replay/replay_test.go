package replay

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plangate/plangate/cmd/internal/accesslog"
	"github.com/plangate/plangate/plans"
)

var noon = time.Date(2020, time.March, 1, 12, 0, 0, 0, time.UTC)

// line is a JSON line for GET / from 192.0.2.1, so many seconds after noon. More fields replace those.
func line(second float64, more ...string) string {
	start := noon.Add(time.Duration(second * float64(time.Second))).Format(time.RFC3339Nano)
	fields := []string{`"start_time":"` + start + `","method":"GET","path":"/","response_code":200,"duration":1`}
	fields = append(fields, `"downstream_remote_address":"192.0.2.1:1"`)
	return "{" + strings.Join(append(fields, more...), ",") + "}\n"
}

func draft(t *testing.T, text string) Draft {
	t.Helper()
	policy, err := plans.Parse("draft.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return Draft{Name: "draft.yaml", Policy: policy}
}

func run(t *testing.T, options Options, lines ...string) *Report {
	t.Helper()
	options.Logs = []accesslog.Log{{Name: "log", Reader: strings.NewReader(strings.Join(lines, ""))}}
	options.Top = 10
	report, err := Run(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

// expectRefused takes the callers as "CALLER map[CAUSE:COUNT]".
func expectRefused(t *testing.T, report *Report, want ...string) {
	t.Helper()
	var got []string
	for _, c := range report.MostRefused {
		got = append(got, fmt.Sprint(c.Caller, " ", c.Causes))
	}
	if !slices.Equal(got, want) {
		t.Errorf("refused %q, want %q", got, want)
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestWindowsRunOnTheLogsClock(t *testing.T) {
	options := Options{Draft: draft(t, "anonymous: p\nplans: {p: {limits: 2/min}}\nrules: {name: trial, limits: 1/day, shadow: true}")}
	report := run(t, options, line(0), line(20), line(10), line(59), line(62), line(3600))
	equal(t, [2]int64{report.Admitted, report.Refused}, [2]int64{4, 2})
	expectRefused(t, report, "192.0.2.1 map[p/minute:2]")
	equal(t, report.MostRefused[0].Refusals, Refusals{2, noon.Add(20 * time.Second), noon.Add(59 * time.Second)})
	equal(t, report.Causes[0].Cause, "trial/day/shadow")
	equal(t, report.Causes[0].Shadow, true)
}

func TestRequestsAreSettledByTheirStatusAndDuration(t *testing.T) {
	slots := Options{Draft: draft(t, "anonymous: p\nplans: {p: {concurrent: 1}}")}
	report := run(t, slots, line(600), line(0, `"duration":900000`), line(901), line(902))
	expectRefused(t, report, "192.0.2.1 map[p/concurrent:1]")

	failures := Options{Draft: draft(t, "anonymous: p\nplans: {p: {unlimited: true}}\nrules: {name: r, limits: 2/h, charge: {status: 401}}")}
	const failed = `"response_code":401`
	report = run(t, failures, line(0), line(1), line(2, failed), line(3), line(4, failed), line(5))
	expectRefused(t, report, "192.0.2.1 map[r/hour:1]")
}

func TestCallersAreFoundAsThePolicySays(t *testing.T) {
	const policy = `
anonymous: free
identity: {trusted_hops: 1, key_query: key}
plans: {free: {limits: 1/h}, pro: {limits: 2/h}}
keys: {static: {key: k, plan: pro, account: acme, expires: 2021-01-01}}`
	for fields, want := range map[string]string{
		`"x_forwarded_for":"6.6.6.6, 198.51.100.7, 10.0.0.1"`: "198.51.100.7 map[free/hour:2]",
		`"x_forwarded_for":"2001:db8::7, 10.0.0.1"`:           "2001:db8::/64 map[free/hour:2]",
		`"x-api-key":"k"`:                                    "acme map[pro/hour:1]",
		`"path":"/?key=k","account":"acme"`:                  "acme map[pro/hour:1]",
		`"account":"acme","plan":"free"`:                     "acme map[pro/hour:1]",
		`"account":"shop","plan":"pro","x-api-key":"secret"`: "shop map[pro/hour:1]",
		`"account":"shop","plan":"gone"`:                     "192.0.2.1 map[free/hour:2]",
	} {
		expectRefused(t, run(t, Options{Draft: draft(t, policy)}, line(0, fields), line(1, fields), line(2, fields)), want)
	}

	const unlisted = `"x-api-key":"secret"`
	report := run(t, Options{Draft: draft(t, policy), Plan: "pro"}, line(0, unlisted), line(1, unlisted), line(2, unlisted))
	equal(t, report.Refused, 1)
	equal(t, strings.Contains(fmt.Sprint(report), "secret"), false)
}

func TestTwoPoliciesShowTheirDifference(t *testing.T) {
	before := draft(t, "anonymous: p\nplans: {p: {limits: 1/s}}")
	after := draft(t, "anonymous: p\nplans: {p: {limits: 2/h}}")
	report := run(t, Options{Draft: before, Other: &after}, line(0), line(0.5), line(10), line(20))
	equal(t, [2]int64{report.Refused, report.Other.Refused}, [2]int64{1, 2})
	equal(t, report.Difference.Callers[0], CallerChange{"192.0.2.1", Change{NewlyRefused: 2, NewlyAdmitted: 1}})
}

func TestPeakRatesArePercentilesOfCallers(t *testing.T) {
	// Caller n sends n requests in one minute, two in each second, and one more in the next hour.
	var lines []string
	for n := 1; n <= 100; n++ {
		from := fmt.Sprintf(`"downstream_remote_address":"10.0.0.%d"`, n)
		for i := range n {
			lines = append(lines, line(float64(i)/2, from))
		}
		lines = append(lines, line(3600, from))
	}
	report := run(t, Options{Draft: draft(t, "anonymous: p\nplans: {p: {limits: 5/h}}")}, lines...)
	equal(t, fmt.Sprint(report.Peaks), "[{p second 100 2 2 2 2} {p minute 100 50 90 99 100} {p hour 100 50 90 99 100} {p day 100 51 91 100 101}]")
}

func TestTheReportSaysWhatALogCannotTell(t *testing.T) {
	options := Options{Draft: draft(t, `
anonymous: p
plans: {p: {concurrent: 5}}
rules:
  - {name: model, by: "body:model", limits: 1/h}
  - {name: mobile, match: {header: {x-client: ios}}, limits: 1/h}
  - {name: logins, match: {method: POST, path: /login}, limits: 1/h}
  - {name: tokens, limits: 99/h, charge: {response_json: tokens}}`)}
	report := run(t, options, `{"time":"2020-03-01T12:00:00Z","method":"GET","path":"/"}`+"\n", "junk\n")
	equal(t, report.Admitted, 1)
	equal(t, report.UnreadableLines, 1)
	equal(t, strings.Join(report.Unknowns, "\n"), strings.Join([]string{
		"No line has a key or an account, so every caller counted as one without a key.",
		"Lines with no client address counted as one client, 0.0.0.0: 1.",
		"Lines with no duration held no concurrent slot: 1.",
		"Rule model was left out, as a log has no request bodies.",
		"Rule mobile reads what no line has, and took it as absent: header.x-client.",
		"Rule tokens was charged its reserve, as a log has no amounts of responses.",
	}, "\n"))
}
