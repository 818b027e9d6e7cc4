package cli

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
)

// lastBody points the admin commands at a server that takes any call. It returns a function that gives the latest body.
func lastBody(t *testing.T) func() map[string]string {
	bodies := make(chan map[string]string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body map[string]string
		_ = json.NewDecoder(r.Body).Decode(&body) // Only the fields that are text matter.
		bodies <- body
		_, _ = io.WriteString(w, `{"account": "a"}`)
	}))
	t.Cleanup(server.Close)
	t.Setenv("PLANGATE_ADMIN_URL", server.URL)
	t.Setenv("PLANGATE_ADMIN_TOKEN", "t")
	return func() map[string]string {
		select {
		case body := <-bodies:
			return body
		default:
			return nil
		}
	}
}

func TestNoEmptyFlagIsIgnored(t *testing.T) {
	t.Chdir(t.TempDir())
	sent := lastBody(t)
	for _, command := range kong.Must(new(commands)).Model.Leaves(false) {
		words := strings.Fields(command.FullPath())[1:]
		for _, flag := range command.Flags {
			args := append(slices.Clone(words), "--"+flag.Name+"=")
			if !clearsAField(flag.Value) {
				expectWrongUsage(t, args, "--"+flag.Name)
				continue
			}
			var output strings.Builder
			status := Run(t.Context(), append(args, "5d1c0f7a9b3e2468"), nil, &output, &output)
			value, isSent := sent()[strings.ReplaceAll(flag.Name, "-", "_")]
			if status != 0 || !isSent || value != "" {
				t.Errorf("%q does not clear its field: status %d, %s", args, status, &output)
			}
		}
		if len(command.Positional) > 0 && !command.Positional[0].IsSlice() {
			expectWrongUsage(t, append(words, ""), "is empty")
		}
	}
	expectWrongUsage(t, []string{"keys", "list", "--account", " "}, "--account: the value is empty")
}

func expectWrongUsage(t *testing.T, args []string, want string) {
	t.Helper()
	var output strings.Builder
	status := Run(t.Context(), args, strings.NewReader(""), &output, &output)
	if status != exitUsage || !strings.Contains(output.String(), want) {
		t.Errorf("%q: status %d, %s", args, status, &output)
	}
}

func TestAnEmptyVariableIsNotSet(t *testing.T) {
	sent := lastBody(t)
	t.Setenv("PLANGATE_PARENT", "")
	t.Setenv("PLANGATE_JSON", "")
	expectRun(t, "accounts set acme --plan pro", 0)
	if _, isSent := sent()["parent"]; isSent {
		t.Error("an empty variable cleared the parent")
	}
}

func TestTextIsSentAsItIsTyped(t *testing.T) {
	sent := lastBody(t)
	for _, name := range []string{"null", `"Bob"s`, `"quoted"`} {
		expectRun(t, "keys edit 5d1c0f7a9b3e2468 --name "+name, 0)
		if got := sent()["name"]; got != name {
			t.Errorf("sent %q for %q", got, name)
		}
	}
}
