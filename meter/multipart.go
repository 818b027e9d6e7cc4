package meter

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// maxParts bounds the time that a form takes, as each part costs far more than its bytes.
const maxParts = 1000

var errForm = errors.New("the body is not a plain multipart form")

var nameParameter = regexp.MustCompile(`(?i);\s*name\s*[=*]`)

// files describes the files of a form.
type files struct{ count, bytes int64 }

// formAsJSON turns a multipart form into an object with a member for each part, so
// that one set of checks serves both. A file's value is null.
//
// Parsers of forms differ more than those of JSON, so it refuses any form that
// they might split or name in another way.
func formAsJSON(body []byte, boundary string) ([]byte, files, error) {
	delimiter := []byte("--" + boundary)
	// A preamble could be JSON, for a server that ignores the content type.
	if !bytes.HasPrefix(body, delimiter) {
		return nil, files{}, errForm
	}
	reader := multipart.NewReader(bytes.NewReader(body), boundary)
	var members [][]byte
	var found files
	for {
		part, err := reader.NextRawPart()
		if err == io.EOF { //nolint:errorlint // A form that is cut short gives a wrapped io.EOF.
			break
		}
		if err != nil {
			return nil, files{}, errForm
		}
		if len(members) == maxParts {
			return nil, files{}, fmt.Errorf("the form has more than %d parts", maxParts)
		}
		member, err := readPart(part, &found)
		if err != nil {
			return nil, files{}, errForm
		}
		members = append(members, member)
	}
	if bytes.Count(body, delimiter) != len(members)+1 {
		return nil, files{}, errForm
	}
	return []byte("{" + string(bytes.Join(members, []byte(","))) + "}"), found, nil
}

// readPart returns a part as a member of a JSON object.
func readPart(part *multipart.Part, found *files) ([]byte, error) {
	name, isFile, err := nameOfPart(part)
	if err != nil {
		return nil, err
	}
	member, _ := jsontext.AppendQuote(nil, name) // It only reports invalid Unicode, which it replaces.
	member = append(member, ':')
	if isFile {
		size, err := io.Copy(io.Discard, part)
		found.count++
		found.bytes += size
		return append(member, "null"...), err
	}
	text, err := io.ReadAll(part)
	if string(text) == "true" || string(text) == "false" {
		return append(member, text...), err
	}
	member, _ = jsontext.AppendQuote(member, text)
	return member, err
}

func nameOfPart(part *multipart.Part) (name string, isFile bool, err error) {
	dispositions := part.Header.Values("Content-Disposition")
	if len(dispositions) != 1 {
		return "", false, errForm
	}
	_, parameters, err := mime.ParseMediaType(dispositions[0])
	if err != nil {
		return "", false, err
	}
	name = parameters["name"]
	isFile = parameters["filename"] != ""
	// Not all parsers know name*= or an escape in a name, or decode a part.
	names := nameParameter.FindAllString(dispositions[0], 2)
	isPlain := len(names) == 1 && strings.HasSuffix(names[0], "=") && !strings.ContainsAny(name, `%\" `)
	encoding := strings.ToLower(part.Header.Get("Content-Transfer-Encoding"))
	if !isPlain || encoding == "base64" || encoding == "quoted-printable" {
		return "", false, errForm
	}
	// Servers take model[] and model[0] for a list named model.
	name, _, _ = strings.Cut(strings.TrimLeft(name, "[]"), "[")
	return name, isFile, nil
}
