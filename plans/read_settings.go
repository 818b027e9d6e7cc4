package plans

import (
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/plangate/plangate/internal/pathmatch"
	"github.com/plangate/plangate/internal/yamlread"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

const (
	defaultMaxBody = 8 << 20
	largestMaxBody = 64 << 20
)

func readOnStoreError(v yamlread.Value, fallback parsed.OnStoreError) parsed.OnStoreError {
	return readChoice(v, fallback, parsed.Deny, parsed.Allow, parsed.Local)
}

func readUsagePath(v yamlread.Value) string {
	path, ok := v.Text()
	if ok && (!pathmatch.IsPlain(path) || strings.ContainsAny(path, "?*{}")) {
		v.Errorf("%q: usage_path is one plain path, such as /v1/usage", v.Raw())
	}
	return path
}

func readMaxBody(v yamlread.Value) int {
	size, ok := read(v, parseBodySize)
	if !ok {
		return defaultMaxBody
	}
	return size
}

var bytesPerUnit = map[string]int{"": 1, "b": 1, "kb": 1000, "kib": 1 << 10, "mb": 1000_000, "mib": 1 << 20}

var sizePattern = regexp.MustCompile(`^([0-9]+)([a-z]*)$`)

func parseBodySize(text string) (int, error) {
	errSize := errors.New("a size is a whole number of bytes, KiB, MiB, kB or MB, from 1 byte to 64 MiB")
	text = strings.Join(strings.Fields(strings.ToLower(text)), "")
	parts := sizePattern.FindStringSubmatch(strings.ReplaceAll(text, "_", ""))
	if parts == nil {
		return 0, errSize
	}
	number, err := strconv.Atoi(parts[1])
	unit, isUnit := bytesPerUnit[parts[2]]
	if err != nil || !isUnit || number < 1 || number > largestMaxBody/unit {
		return 0, errSize
	}
	return number * unit, nil
}

// readNotify repeats neither the URL nor the secret in a message.
func readNotify(v yamlread.Value) *parsed.Notify {
	if !v.Present() {
		return nil
	}
	f := v.SecretFields("url", "secret", "at")
	require(v, f, "notify", "url", "secret")
	notify := &parsed.Notify{Secret: readWebhookSecret(f.Get("secret")), Shares: &store.Notify{At: []int{80, 100}}}
	url, ok := f.Get("url").Text()
	if ok && !isURL(url, "http", "https") {
		f.Get("url").Errorf("notify's url must be a valid one that starts with http:// or https://")
	}
	notify.URL = url
	if at := f.Get("at"); at.Present() {
		notify.Shares.At = sortedSet(readEach(at, parseShare))
	}
	if len(notify.Shares.At) > store.MaxShares {
		f.Get("at").Errorf("notify has at most %d shares", store.MaxShares)
	}
	return notify
}

func readWebhookSecret(v yamlread.Value) []byte {
	text, ok := v.Text()
	if !ok {
		return nil
	}
	secret, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(text, "whsec_"))
	if err != nil || len(secret) == 0 {
		v.Errorf(`a Standard Webhooks secret is whsec_ and then base64; make one with: echo "whsec_$(openssl rand -base64 32)"`)
	}
	return secret
}

// parseShare wants the % sign, as a bare 1 could be all or a hundredth.
func parseShare(text string) (int, error) {
	number, hasSign := strings.CutSuffix(text, "%")
	percent, err := strconv.Atoi(strings.TrimSpace(number))
	if !hasSign || err != nil || percent < 1 || percent > store.MaxShare {
		return 0, fmt.Errorf("a share is a whole percentage from 1%% to %d%%, with its %% sign", store.MaxShare)
	}
	return percent, nil
}
