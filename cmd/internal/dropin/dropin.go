// Package dropin turns the environment variables of envoyproxy/ratelimit into flags
// of plangate serve, so that the one can take the other's place.
//
// A variable that plangate cannot honour is an error if that would change a decision
// or weaken TLS. Otherwise it gets a notice.
package dropin

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Settings is what some variables mean to plangate.
type Settings struct {
	// Args are flags of plangate serve. They may hold passwords.
	Args []string
	// Environment has variables to set, for the libraries that read their own.
	Environment map[string]string
	// Notices are in order of name.
	Notices []Notice
}

// Notice says why a variable that is set has no effect.
type Notice struct{ Variable, Reason string }

// Translate reads the variables by getenv, and takes an empty one for unset. Its
// error has a line for each variable at fault, and repeats no value.
func Translate(getenv func(name string) string) (Settings, error) {
	t := &translator{getenv: getenv, Settings: Settings{Environment: map[string]string{}}}
	t.ports()
	t.grpcTLS()
	t.source()
	t.decisions()
	t.calendar()
	t.replies()
	t.store()
	t.logs()
	t.stats()
	t.traces()
	for reason, names := range withoutEffect {
		t.notice(reason, names...)
	}
	slices.SortFunc(t.Notices, func(a, b Notice) int { return strings.Compare(a.Variable, b.Variable) })
	return t.Settings, errors.Join(t.faults...)
}

// translator gathers the settings, and goes on past a fault so as to name them all.
type translator struct {
	Settings
	getenv func(string) string
	faults []error
}

// text returns a variable without the spaces around it, or else a default.
func (t *translator) text(name, fallback string) string {
	value := strings.TrimSpace(t.getenv(name))
	if value != "" {
		return value
	}
	return fallback
}

func (t *translator) isSet(name string) bool { return t.text(name, "") != "" }

func (t *translator) boolean(name string, fallback bool) bool {
	value, err := strconv.ParseBool(t.text(name, strconv.FormatBool(fallback)))
	if err != nil {
		t.fail(name, "expected true or false")
	}
	return value
}

// choice returns a variable in lower case. The first of the choices is its default.
func (t *translator) choice(name string, choices ...string) string {
	value := strings.ToLower(t.text(name, choices[0]))
	if !slices.Contains(choices, value) {
		t.fail(name, "expected one of "+strings.Join(choices, ", "))
	}
	return value
}

func (t *translator) port(name, fallback string) string {
	value := t.text(name, fallback)
	_, err := strconv.ParseUint(value, 10, 16)
	if err != nil {
		t.fail(name, "expected a port number")
	}
	return value
}

func (t *translator) duration(name, fallback string) string {
	value := t.text(name, fallback)
	d, err := time.ParseDuration(value)
	if err != nil || d < 0 {
		t.fail(name, "expected a duration, such as 10s")
	}
	return value
}

func (t *translator) fail(name, reason string) {
	t.faults = append(t.faults, fmt.Errorf("%s: %s", name, reason))
}

// notice tells of those of some variables that are set.
func (t *translator) notice(reason string, names ...string) {
	for _, name := range names {
		if t.isSet(name) {
			t.Notices = append(t.Notices, Notice{Variable: name, Reason: reason})
		}
	}
}

// flag adds a flag whose value was made from some variables. If none of them is set,
// the value is only a default, and is left out where the flag's PLANGATE_ variable is set.
func (t *translator) flag(flag, value string, from ...string) {
	own := "PLANGATE_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
	if slices.ContainsFunc(from, t.isSet) || !t.isSet(own) {
		t.Args = append(t.Args, "--"+flag+"="+value)
	}
}

// pass gives a variable to a flag, if it is set.
func (t *translator) pass(name, flag string) {
	if t.isSet(name) {
		t.flag(flag, t.text(name, ""), name)
	}
}

// passBoolean is pass for true or false.
func (t *translator) passBoolean(name, flag string) {
	if t.isSet(name) {
		t.flag(flag, strconv.FormatBool(t.boolean(name, false)), name)
	}
}

// passPairs gives a list such as "a:1,b:2" to a flag that takes each as NAME=VALUE.
func (t *translator) passPairs(name, separator, flag string) {
	if !t.isSet(name) {
		return
	}
	for pair := range strings.SplitSeq(t.text(name, ""), ",") {
		key, value, found := strings.Cut(pair, separator)
		if !found {
			t.fail(name, "expected NAME"+separator+"VALUE, with commas between")
			return
		}
		t.flag(flag, strings.TrimSpace(key)+"="+value, name)
	}
}

// passKeyPair gives a certificate and its key to the flags PREFIX-cert and PREFIX-key.
func (t *translator) passKeyPair(cert, key, prefix string) {
	if t.isSet(cert) != t.isSet(key) {
		t.fail(cert+" and "+key, "each needs the other")
	}
	t.pass(cert, prefix+"-cert")
	t.pass(key, prefix+"-key")
}
