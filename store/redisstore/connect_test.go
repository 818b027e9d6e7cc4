package redisstore

import (
	"fmt"
	"strings"
	"testing"
)

func expectError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("error %v, want one with %q", err, part)
	}
}

func TestBadURLsOfEveryKindHideThePassword(t *testing.T) {
	for _, scheme := range Schemes {
		for _, rest := range []string{
			"u:%s/x@host", ":%s%%zz@host", "u:1?%s@host", "u:1#%s@host", "u:%s@host?unknown=1", "u:1,%s/x@host", "host?master_name=m&password=a&%s",
		} {
			url := scheme + "://" + fmt.Sprintf(rest, "hunter2")
			_, err := Open(url, Options{})
			if scheme != "unix" && err == nil || err != nil && strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%s: %v", url, err)
			}
		}
	}
}

func TestURLsThatWouldCountWronglyAreRefused(t *testing.T) {
	for url, want := range map[string]error{
		"redis://a:1,b:2":      errURL,
		"redis+sentinel://a:1": errSentinelURL,
		"redis+sentinel://a:1?master_name=m&replica_only=true":   errSentinelURL,
		"redis+sentinel://a:1?master_name=m&route_randomly=true": errSentinelURL,
		"redis+cluster://a:1/3":                                  errClusterURL,
		"redis+cluster://a:1?read_only=true":                     errClusterURL,
	} {
		_, err := Open(url, Options{})
		expectError(t, err, want.Error())
	}
}
