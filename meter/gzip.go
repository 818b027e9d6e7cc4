package meter

import (
	"compress/gzip"
	"io"
)

// gunzipper decompresses chunks as they arrive. The standard library's reader
// pulls its input, so it runs in a goroutine that takes turns with the caller.
//
// It is no iter.Pull coroutine: one of those ends the process if it is made on a
// locked thread, such as a worker of Envoy's, and then stopped from another.
type gunzipper struct {
	// chunks is closed once no more input will come.
	chunks chan []byte
	// hungry says that the goroutine has used all input. It is closed when that ends.
	hungry chan struct{}
	// ended is for the caller, and says that the goroutine has ended.
	ended bool

	// The caller may read the rest only between the goroutine's turns.
	input      []byte
	inputEnded bool
	// failed says that the input was not gzip, or ended early.
	failed bool
	// panicked is the value of the goroutine's panic, which the caller repeats.
	panicked any
}

func newGunzipper(output func([]byte)) *gunzipper {
	g := &gunzipper{chunks: make(chan []byte), hungry: make(chan struct{})}
	go g.decompress(output)
	g.awaitTurn()
	return g
}

func (g *gunzipper) decompress(output func([]byte)) {
	defer close(g.hungry)
	defer func() { g.panicked = recover() }()
	reader, err := gzip.NewReader(g)
	buffer := make([]byte, 4096)
	for err == nil {
		var n int
		n, err = reader.Read(buffer)
		output(buffer[:n])
	}
	g.failed = err != io.EOF //nolint:errorlint // Read returns io.EOF itself.
}

func (g *gunzipper) awaitTurn() {
	_, isRunning := <-g.hungry
	g.ended = !isRunning
	if g.panicked != nil {
		panic(g.panicked)
	}
}

// add returns once the chunk's output has been passed on.
func (g *gunzipper) add(chunk []byte) {
	if !g.ended {
		g.chunks <- chunk
		g.awaitTurn()
	}
}

// stop ends the input, and returns once the rest of the output has been passed on.
func (g *gunzipper) stop() {
	if !g.ended {
		close(g.chunks)
		g.awaitTurn()
	}
}

// Read gives the goroutine its input.
func (g *gunzipper) Read(buffer []byte) (int, error) {
	for len(g.input) == 0 {
		if g.inputEnded {
			return 0, io.EOF
		}
		g.hungry <- struct{}{}
		var isOpen bool
		g.input, isOpen = <-g.chunks
		g.inputEnded = !isOpen
	}
	n := copy(buffer, g.input)
	g.input = g.input[n:]
	return n, nil
}
