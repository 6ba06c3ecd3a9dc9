package fleet

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"sync"
)

// maxDropped is how much of what a cut link swallows is kept.
const maxDropped = 1 << 20

// Link is a set of loopback TCP proxies that are cut together. A cut is silent,
// as a lost route is: neither end is told. The zero Link is ready, and is safe for concurrent use.
type Link struct {
	mu        sync.Mutex
	cut       bool
	dropped   []byte
	listeners []net.Listener
	open      map[net.Conn]bool // true once it has lost bytes
}

// To returns an address that leads to the target.
func (l *Link) To(target string) (string, error) {
	port, err := freePort()
	if err != nil {
		return "", err
	}
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		return "", err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.listeners = append(l.listeners, listener)
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go l.relay(near, target)
		}
	}()
	return listener.Addr().String(), nil
}

func (l *Link) relay(near net.Conn, target string) {
	far, err := net.Dial("tcp", target)
	if err != nil {
		_ = near.Close()
		return
	}
	l.mu.Lock()
	if l.open == nil {
		l.open = map[net.Conn]bool{}
	}
	l.open[near], l.open[far] = false, false
	l.mu.Unlock()
	go l.pass(far, near)
	l.pass(near, far)
}

func (l *Link) pass(to, from net.Conn) {
	_, _ = io.Copy(gate{l, to}, from)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cut {
		l.open[to] = true // it learns of the end when the link is mended
		return
	}
	delete(l.open, to)
	_ = to.Close()
}

// gate writes to a connection unless its link is cut.
type gate struct {
	link *Link
	to   net.Conn
}

func (g gate) Write(data []byte) (int, error) {
	if g.link.drops(g.to, data) {
		return len(data), nil
	}
	return g.to.Write(data)
}

func (l *Link) drops(to net.Conn, data []byte) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cut {
		l.open[to] = true
		l.dropped = append(l.dropped, data[:min(len(data), maxDropped-len(l.dropped))]...)
	}
	return l.cut
}

// Cut drops all bytes until Mend.
func (l *Link) Cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cut, l.dropped = true, nil
}

// Dropped reports whether the latest cut has swallowed the text.
func (l *Link) Dropped(text string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return bytes.Contains(l.dropped, []byte(text))
}

// Mend ends a cut, and with it the connections that have lost bytes.
func (l *Link) Mend() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cut = false
	for conn, damaged := range l.open {
		if damaged {
			delete(l.open, conn)
			_ = conn.Close()
		}
	}
}

// Close ends the proxies and their connections.
func (l *Link) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, listener := range l.listeners {
		_ = listener.Close()
	}
	for conn := range l.open {
		_ = conn.Close()
	}
}
