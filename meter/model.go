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

// pathOf returns the decoded path of a target.
func pathOf(target string) string {
	path, _, _ := strings.Cut(target, "?")
	decoded, err := url.PathUnescape(path)
	if err != nil {
		return path
	}
	return decoded
}

// readModel returns the one model that a request names, or "". APIs differ in
// whether the path, the query or the body wins, so all of them must agree.
func readModel(found values, target string) (string, error) {
	inBody := found[modelPath]
	if inBody.isContainer() {
		return "", errors.New(`"model" in the body must be a string`)
	}
	model := inBody.text
	for _, inPath := range modelsInPath(pathOf(target)) {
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
	isOdd := func(r rune) bool { return r == utf8.RuneError || !unicode.IsPrint(r) }
	if len(model) > maxModel || strings.ContainsFunc(model, isOdd) || strings.TrimSpace(model) != model {
		return "", fmt.Errorf("a model's name must be at most %d printable characters, with no space around it", maxModel)
	}
	return model, nil
}

// modelsInPath finds Gemini's /models/NAME:method, Azure's /openai/deployments/NAME/,
// and the /engines/NAME/ that some of OpenAI's imitators still take.
func modelsInPath(path string) []string {
	var models []string
	segments := strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
	segments = slices.DeleteFunc(segments, func(segment string) bool { return segment == "." })
	for i := 1; i < len(segments); i++ {
		collection := strings.ToLower(segments[i-1])
		colon := strings.LastIndexByte(segments[i], ':')
		switch {
		case collection == "models" && colon > 0:
			models = append(models, segments[i][:colon])
		case collection == "engines" && i+1 < len(segments):
			models = append(models, segments[i])
		case collection == "deployments" && i > 1 && strings.EqualFold(segments[i-2], "openai"):
			models = append(models, segments[i])
		}
	}
	return models
}
