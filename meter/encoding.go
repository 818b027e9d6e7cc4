package meter

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/klauspost/compress/zstd"
)

// ErrTooLarge is the error for a compressed body that expands past RequestOptions.MaxBody.
var ErrTooLarge = errors.New("the body is too large once it is decompressed")

// zstdWindow is the largest window that HTTP allows (RFC 9659).
const zstdWindow = 8 << 20

// compression is a content encoding of a request's body.
type compression struct {
	name string
	// magic starts each body in the encoding, and no JSON.
	magic     string
	newReader func(io.Reader) (io.ReadCloser, error)
	newWriter func(io.Writer) (io.WriteCloser, error)
}

var compressions = []compression{
	{
		name:      "gzip",
		magic:     "\x1f\x8b",
		newReader: func(r io.Reader) (io.ReadCloser, error) { return gzip.NewReader(r) },
		newWriter: func(w io.Writer) (io.WriteCloser, error) { return gzip.NewWriterLevel(w, gzip.BestSpeed) },
	},
	{
		name:  "zstd",
		magic: "\x28\xb5\x2f\xfd",
		newReader: func(r io.Reader) (io.ReadCloser, error) {
			decoder, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(zstdWindow))
			if err != nil {
				return nil, err
			}
			return decoder.IOReadCloser(), nil
		},
		newWriter: func(w io.Writer) (io.WriteCloser, error) {
			return zstd.NewWriter(w, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest))
		},
	},
}

// decompress undoes a content encoding. It reads at most limit bytes of the result.
func decompress(body []byte, contentEncoding string, limit int) ([]byte, error) {
	name := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(contentEncoding)), "x-")
	if name == "" || name == "identity" {
		return body, nil
	}
	for _, c := range compressions {
		if c.name == name {
			return c.expand(body, limit)
		}
	}
	return nil, errors.New("the body may be compressed only once, with gzip or zstd")
}

func (c compression) expand(body []byte, limit int) ([]byte, error) {
	invalid := fmt.Errorf("the body is not valid %s", c.name)
	if !bytes.HasPrefix(body, []byte(c.magic)) {
		return nil, invalid
	}
	reader, err := c.newReader(bytes.NewReader(body))
	if err != nil {
		return nil, invalid
	}
	defer reader.Close()
	expanded, err := io.ReadAll(io.LimitReader(reader, int64(limit)+1))
	switch {
	case len(expanded) > limit, errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return nil, ErrTooLarge
	case err != nil:
		return nil, invalid
	}
	return expanded, nil
}

func (c compression) compress(body []byte) ([]byte, error) {
	var compressed bytes.Buffer
	writer, err := c.newWriter(&compressed)
	if err != nil {
		return nil, err
	}
	_, writeErr := writer.Write(body)
	closeErr := writer.Close()
	return compressed.Bytes(), errors.Join(writeErr, closeErr)
}
