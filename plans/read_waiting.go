package plans

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/plangate/plangate/internal/timetext"
	"github.com/plangate/plangate/internal/yamlread"
	"github.com/plangate/plangate/plans/parsed"
)

// readWait returns 0 if the field is absent.
func (l *loader) readWait(v yamlread.Value) time.Duration {
	wait := readDuration(v, 0)
	if wait > parsed.MaxWait {
		v.Errorf("a request waits for at most %s, as proxies and clients give up soon after", timetext.FormatDuration(parsed.MaxWait))
	}
	l.policy.Waits = l.policy.Waits || wait > 0
	return wait
}

func parseWeight(text string) (float64, error) {
	weight, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err == nil && weight >= parsed.MinWeight && weight <= parsed.MaxWeight {
		return weight, nil
	}
	return 0, errors.New("a weight is a number from 0.01 to 1000")
}
