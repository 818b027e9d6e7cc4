//go:build extra

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/plangate/plangate/internal/testing/testenv"
)

// completers print what each shell offers for $TYPED. Bash and zsh complete only
// on a terminal, so theirs make the call that the shell would.
var completers = map[string][]string{
	"bash": {"-c", `eval "$(plangate completion bash)"
		eval "spec=($(complete -p plangate))"
		word=${TYPED##* }
		offers=$(COMP_LINE=$TYPED COMP_POINT=${#TYPED} ${spec[4]} plangate "$word" previous)
		if [ "$offers" ]; then echo "$offers"; else compgen -o "${spec[2]}" -- "$word"; fi`},
	"zsh": {"-fc", `compdef() { completer=$1 }; compadd() { print -l -- ${(P)2} }; _files() { print -l $words[-1]* }
		eval "$(plangate completion zsh)"
		words=("${(@s: :)TYPED}"); CURRENT=$#words; $completer`},
	"fish": {"--no-config", "-c", `plangate completion fish | source; complete --do-complete "$TYPED" | cut -f 1`},
}

func TestExtraCompletion(t *testing.T) {
	t.Parallel()
	dir := filepath.Dir(testenv.WriteFile(t, "shop.yaml", ""))
	for shell, args := range completers {
		for typed, want := range map[string]string{
			"plangate ver":               "version",
			"plangate comp":              "completion",
			"plangate serve --poli":      "--policy",
			"plangate envoy --door ":     "both extauthz extproc module ratelimit",
			"plangate completion ":       "bash fish zsh",
			"plangate check --policy sh": "shop.yaml",
		} {
			cmd := exec.Command(testenv.Tool(t, shell), args...)
			cmd.Dir, cmd.Env = dir, testenv.Command(t).Env
			cmd.Env = append(cmd.Env, "TYPED="+typed, "HOME="+t.TempDir(), "PATH="+filepath.Dir(testenv.Binary(t))+":"+os.Getenv("PATH"))
			offers := strings.Fields(testenv.Output(t, cmd))
			slices.Sort(offers)
			equal(t, shell+"'s offers for "+typed, strings.Join(offers, " "), want)
		}
	}
}
