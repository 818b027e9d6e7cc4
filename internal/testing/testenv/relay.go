package testenv

import (
	"bytes"
	"net"
	"sync/atomic"
	"testing"
)

// Relay stands in front of a Redis of the test's own, and can lose its replies.
type Relay struct {
	Address string
	target  atomic.Pointer[string]
	// toLose counts down the replies of scripts that are still to be lost.
	toLose, lost atomic.Int64
}

// StartRelay forwards connections to a target until the test ends.
func StartRelay(t testing.TB, target string) *Relay {
	t.Helper()
	r := &Relay{Address: Loopback(FreePort())}
	r.Retarget(target)
	listener, err := net.Listen("tcp", r.Address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go r.forward(client)
		}
	}()
	return r
}

// Retarget sends new connections elsewhere. Open ones stay as they are.
func (r *Relay) Retarget(target string) { r.target.Store(&target) }

// Lose cuts the connection in place of each of the next n replies from a script that ran.
func (r *Relay) Lose(n int) { r.toLose.Store(int64(n)) }

// Lost is how many replies were lost so far.
func (r *Relay) Lost() int { return int(r.lost.Load()) }

func (r *Relay) forward(client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", *r.target.Load())
	if err != nil {
		return
	}
	var sentScript atomic.Bool
	go copyWhile(server, client, func(data []byte) bool {
		sentScript.Store(bytes.Contains(data, []byte("\r\neval")))
		return true
	})
	copyWhile(client, server, func(data []byte) bool {
		// After a redirect, the reply to ASKING comes first.
		lose := sentScript.Load() && bytes.HasPrefix(bytes.TrimPrefix(data, []byte("+OK\r\n")), []byte("*")) && r.toLose.Add(-1) >= 0
		if lose {
			r.lost.Add(1)
		}
		return !lose
	})
}

func copyWhile(to, from net.Conn, passes func([]byte) bool) {
	defer to.Close()
	for buffer := make([]byte, 64<<10); ; {
		n, err := from.Read(buffer)
		if err != nil || !passes(buffer[:n]) {
			return
		}
		_, err = to.Write(buffer[:n])
		if err != nil {
			return
		}
	}
}
