package meter

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxModel is the length of the longest model name, in bytes.
const maxModel = 256

var errModelName = fmt.Errorf("a model's name must be at most %d printable characters, with no space around it", maxModel)

// readModel returns the one model that a request names, or "". APIs differ in
// whether the path, the query or the body wins, so all of them must agree. Only
// Azure's deployment is known to win over the body.
func readModel(found values, path urlPath, target string) (string, error) {
	inBody := found[modelPath]
	if inBody.isContainer() {
		return "", errors.New(`"model" in the body must be a string`)
	}
	model := inBody.text
	if path.callsDeployment() {
		model = ""
	}
	for _, inPath := range path.models() {
		if model != "" && model != inPath && model != "models/"+inPath {
			return "", errors.New("the path and the body name different models")
		}
		model = inPath
	}
	_, query, _ := strings.Cut(target, "?")
	parameters, _ := url.ParseQuery(query) // It returns those that it can read.
	for _, inQuery := range parameters[modelPath] {
		if inQuery != model {
			return "", errors.New("the query names a model that the body does not")
		}
	}
	if !isModelName(model) {
		return "", errModelName
	}
	return model, nil
}

func isModelName(name string) bool {
	isOdd := func(r rune) bool { return r == utf8.RuneError || !unicode.IsPrint(r) }
	return len(name) <= maxModel && !strings.ContainsFunc(name, isOdd) && strings.TrimSpace(name) == name
}

// deploymentOperations are what Azure serves below /openai/deployments/NAME/.
var deploymentOperations = []string{
	"chat/completions", "completions", "embeddings", "images/generations", "images/edits",
	"audio/speech", "audio/transcriptions", "audio/translations",
}

func (p urlPath) callsDeployment() bool {
	if p.isAmbiguous || !slices.Contains(p.lower, "deployments") {
		return false
	}
	inAPI := p.withinAPI()
	root := len(p.lower) - len(inAPI) - 1
	isDeployment := root >= 0 && p.lower[root] == "openai" && len(inAPI) > 2 && inAPI[0] == "deployments"
	return isDeployment && slices.Contains(deploymentOperations, strings.Join(inAPI[2:], "/"))
}

// bedrockOperations are what Bedrock serves below /model/NAME/.
var bedrockOperations = []string{"converse", "converse-stream", "invoke", "invoke-with-response-stream", "count-tokens"}

// models finds Gemini's /models/NAME:method, Azure's /openai/deployments/NAME/,
// Bedrock's /model/NAME/, and the /engines/NAME/ that some of OpenAI's imitators
// still take.
func (p urlPath) models() []string {
	last := len(p.segments) - 1
	var models []string
	// The name may be an ARN, which has slashes.
	start := slices.Index(p.lower, "model") + 1
	if start > 0 && start < last && slices.Contains(bedrockOperations, p.lower[last]) {
		models = append(models, strings.Join(p.segments[start:last], "/"))
	}
	for i := 1; i <= last; i++ {
		collection, segment := p.lower[i-1], p.segments[i]
		colon := strings.LastIndexByte(segment, ':')
		switch {
		case collection == "models" && colon > 0:
			models = append(models, segment[:colon])
		case collection == "engines" && i < last:
			models = append(models, segment)
		case collection == "deployments" && i > 1 && p.lower[i-2] == "openai":
			models = append(models, segment)
		}
	}
	return models
}
