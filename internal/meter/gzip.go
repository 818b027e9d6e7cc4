package meter

import (
	"compress/gzip"
	"io"
	"iter"
)

// gunzipper decompresses chunks as they arrive. The standard library's reader
// pulls its input, so it runs as a coroutine that pauses when it has none.
type gunzipper struct {
	input []byte
	// pause returns false once no more input will come.
	pause  func(struct{}) bool
	resume func() (struct{}, bool)
	// stop ends the input, and returns once the rest of the output has been passed on.
	stop func()
	// failed says that the input was not gzip, or ended early.
	failed bool
}

func newGunzipper(output func([]byte)) *gunzipper {
	g := &gunzipper{}
	g.resume, g.stop = iter.Pull(func(pause func(struct{}) bool) {
		g.pause = pause
		reader, err := gzip.NewReader(g)
		buffer := make([]byte, 4096)
		for err == nil {
			var n int
			n, err = reader.Read(buffer)
			output(buffer[:n])
		}
		g.failed = err != io.EOF //nolint:errorlint // Read returns io.EOF itself.
	})
	return g
}

func (g *gunzipper) add(chunk []byte) {
	g.input = chunk
	g.resume()
	g.input = nil
}

// Read gives the coroutine its input.
func (g *gunzipper) Read(buffer []byte) (int, error) {
	for len(g.input) == 0 {
		if !g.pause(struct{}{}) {
			return 0, io.EOF
		}
	}
	n := copy(buffer, g.input)
	g.input = g.input[n:]
	return n, nil
}
