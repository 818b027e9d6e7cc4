package keys

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/plangate/plangate/internal/keytext"
	"github.com/plangate/plangate/internal/timetext"
	"github.com/plangate/plangate/plans/parsed"
)

// Answer is what a source says of a key. Only Plan is required.
type Answer struct {
	Plan    Text `json:"plan"`
	Account Text `json:"account,omitempty"`
	// Limits and Rules override the plan's, as a static key's do: "50/s",
	// "[50/s, 1000/day]", "{search: 5/min}", or the same in JSON.
	Limits Text `json:"limits,omitempty"`
	Rules  Text `json:"rules,omitempty"`
	// Cap is a further limit with a counter of its own: "30.00/month", or a list of such.
	Cap Text `json:"cap,omitempty"`
	// Allow narrows what the key may call: "{models: [small*]}".
	Allow Text `json:"allow,omitempty"`
	// Renews and Expires are each a date, an RFC 3339 time or Unix seconds.
	Renews  Text `json:"renews,omitempty"`
	Expires Text `json:"expires,omitempty"`
	// Ended says that the key no longer works. It gets 401, and needs no Plan.
	Ended bool `json:"-"`
}

func (a *Answer) overrides() parsed.Overrides {
	return parsed.Overrides{Limits: string(a.Limits), Rules: string(a.Rules), Cap: string(a.Cap), Allow: string(a.Allow)}
}

// facts reads the parts of an answer that do not depend on the policy.
func (a *Answer) facts(id string) (keyFacts, error) {
	key := keyFacts{
		id:      id,
		account: cmp.Or(string(a.Account), "key:"+id),
		plan:    string(a.Plan),
		own:     a.overrides(),
		revoked: a.Ended,
	}
	if key.revoked {
		return key, nil
	}
	if a.Plan == "" {
		return key, errors.New("no plan is given")
	}
	renews, err := a.Renews.time("renews")
	if err != nil {
		return key, err
	}
	key.own.Renews = parsed.AnniversaryOf(renews)
	key.expires, err = a.Expires.time("expires")
	if err != nil {
		return key, err
	}
	return key, keytext.CheckAccount(key.account)
}

// Text is a string. In JSON it may also be a number, a list or an object, and
// is then that JSON's text.
type Text string

// UnmarshalJSON implements json.Unmarshaler.
func (t *Text) UnmarshalJSON(data []byte) error {
	text := string(data)
	if data[0] == '"' || text == "null" {
		text = ""
		err := json.Unmarshal(data, &text)
		if err != nil {
			return err
		}
	}
	*t = Text(strings.TrimSpace(text))
	return nil
}

// text returns "" for a field that an edit does not have.
func (t *Text) text() string {
	if t == nil {
		return ""
	}
	return string(*t)
}

// time reads a field that holds a time. An empty one gives the zero time.
func (t Text) time(field string) (time.Time, error) {
	if t == "" {
		return time.Time{}, nil
	}
	parsed, err := timetext.ParseTime(string(t))
	if err != nil {
		return parsed, fmt.Errorf("%s %.40q: %w", field, t, err)
	}
	return parsed, nil
}

// timeText writes a time as records hold it. Such texts sort in the order of their times.
func timeText(t time.Time) Text { return Text(t.UTC().Format(time.RFC3339)) }

// normalizeTime rewrites a field that holds a time as timeText writes it.
func (t *Text) normalizeTime(field string) error {
	parsed, err := t.time(field)
	if err == nil && *t != "" {
		*t = timeText(parsed)
	}
	return err
}

// normalizeDate rewrites a field that holds a date as 2028-01-31.
func (t *Text) normalizeDate(field string) error {
	parsed, err := t.time(field)
	if err == nil && *t != "" {
		*t = Text(parsed.Format(time.DateOnly))
	}
	return err
}
