package mockllm

import (
	"compress/gzip"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"
)

// requestBody has the fields that change an answer.
type requestBody struct {
	Model string `json:"model"`
	// Models are fallbacks. If there are any, the last one answers.
	Models        []string `json:"models"`
	Stream        bool     `json:"stream"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	ServiceTier       string          `json:"service_tier"`
	Background        json.RawMessage `json:"background"`
	Input             json.RawMessage `json:"input"`
	ResponseFormat    json.RawMessage `json:"response_format"`
	ContextManagement json.RawMessage `json:"context_management"`
	CacheControl      struct {
		TTL string `json:"ttl"`
	} `json:"cache_control"`
	Tools []tool `json:"tools"`
}

type tool struct {
	Type  string `json:"type"`
	Model string `json:"model"`
}

// tool returns the tool whose type starts with some text, or nil.
func (b *requestBody) tool(start string) *tool {
	i := slices.IndexFunc(b.Tools, func(t tool) bool { return strings.HasPrefix(t.Type, start) })
	if i < 0 {
		return nil
	}
	return &b.Tools[i]
}

// read takes a multipart form, or JSON that may be compressed.
func (b *requestBody) read(r *http.Request) error {
	if strings.HasPrefix(r.Header.Get("content-type"), "multipart/") {
		b.Model = r.FormValue("model")
		b.ResponseFormat = json.RawMessage(r.FormValue("response_format"))
		return nil
	}
	var body io.Reader = r.Body
	switch r.Header.Get("content-encoding") {
	case "gzip":
		expanded, err := gzip.NewReader(body)
		if err != nil {
			return err
		}
		body = expanded
	case "zstd":
		expanded, err := zstd.NewReader(body)
		if err != nil {
			return err
		}
		defer expanded.Close()
		body = expanded
	}
	data, err := io.ReadAll(body)
	if err != nil {
		return err
	}
	err = json.Unmarshal(data, b)
	if len(b.Models) > 0 {
		b.Model = b.Models[len(b.Models)-1]
	}
	return err
}
