// Package joblog keeps a job's log in a file and streams it from there, so that
// a slow or absent NATS server never holds the job up.
package joblog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"golang.org/x/text/runes"
	"golang.org/x/text/transform"

	"github.com/terraweft/weft/worker/internal/excerpt"
)

const (
	// MaxStart is the bytes that a log keeps of its start.
	MaxStart = 32 << 20
	// MaxEnd is the bytes that it keeps of its end. The log says how much lay between.
	MaxEnd = 2 << 20
	// MaxChunk limits a streamed piece. JSON can make it six times as long,
	// which is still well below NATS's limit on a message.
	MaxChunk = 64 << 10

	streamEvery = 200 * time.Millisecond
	// lastChunksWait is how long the end of a log waits for the stream.
	lastChunksWait = 2 * time.Second
)

// Publish delivers the piece of the log that starts at offset. After an error
// it gets the same offset again.
type Publish func(ctx context.Context, offset int64, text string) error

// Log is a job's log. It is always valid UTF-8, and safe for concurrent use.
type Log struct {
	mu    sync.Mutex
	text  io.WriteCloser // into spool; nil once closed
	spool *spool
	mask  *Mask

	sent     atomic.Int64 // bytes
	closing  chan struct{}
	streamed chan struct{}
	abandon  context.CancelFunc
}

// Create starts a log in a new file. The secrets never reach it.
func Create(path string, publish Publish, secrets ...string) (*Log, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, fmt.Errorf("create the job's log: %w", err)
	}
	ctx, abandon := context.WithCancel(context.Background())
	spool := &spool{file: file, end: excerpt.Tail{Limit: MaxEnd}}
	mask := NewMask(secrets)
	log := &Log{
		text: &maskWriter{mask: mask, to: transform.NewWriter(spool, runes.ReplaceIllFormed())}, spool: spool, mask: mask,
		closing: make(chan struct{}), streamed: make(chan struct{}), abandon: abandon,
	}
	go log.stream(ctx, publish)
	return log, nil
}

// Mask is the log's own: what is added to it never reaches the log either.
func (l *Log) Mask() *Mask { return l.mask }

// Write never fails, since a program whose output is not read would hang.
func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.text != nil {
		for piece := range slices.Chunk(p, MaxChunk) { // masking copies what it is given
			_, _ = l.text.Write(piece) // the spool keeps its error for Complete
		}
	}
	return len(p), nil
}

// Complete ends the file, and gives the stream a moment to catch up. An error
// means that a part of the log is missing from the file.
func (l *Log) Complete() error {
	l.mu.Lock()
	open := l.text != nil
	if open {
		_ = l.text.Close()
		l.text = nil
		l.spool.appendEnd()
		close(l.closing)
	}
	l.mu.Unlock()
	if open {
		l.awaitStream()
	}
	return l.spool.err
}

// Close completes the log, and ends the stream once that has caught up or stalls.
func (l *Log) Close() error {
	err := l.Complete()
	for before := int64(-1); before < l.sent.Load(); {
		before = l.sent.Load()
		l.awaitStream()
	}
	l.abandon()
	<-l.streamed
	return errors.Join(err, l.spool.file.Close())
}

func (l *Log) awaitStream() {
	select {
	case <-l.streamed:
	case <-time.After(lastChunksWait):
	}
}

func (l *Log) stream(ctx context.Context, publish Publish) {
	defer close(l.streamed)
	ticker := time.NewTicker(streamEvery)
	defer ticker.Stop()
	var sent int64
	for closing := l.closing; closing != nil || sent < l.spool.size.Load(); {
		select {
		case <-ticker.C:
		case <-closing:
			closing = nil
		case <-ctx.Done():
			return
		}
		for sent < l.spool.size.Load() {
			text, err := l.spool.chunk(sent)
			if err != nil || publish(ctx, sent, text) != nil {
				break // until the next tick
			}
			sent = l.sent.Add(int64(len(text)))
		}
	}
}

// spool takes whole characters. The start of the log goes to the file at once,
// and its end waits in memory until it is known to be the end.
type spool struct {
	file *os.File
	size atomic.Int64
	full bool
	end  excerpt.Tail
	err  error
}

func (s *spool) Write(p []byte) (int, error) {
	if !s.full && s.size.Load()+int64(len(p)) <= MaxStart && s.append(p) {
		return len(p), nil
	}
	s.full = true
	return s.end.Write(p)
}

func (s *spool) append(p []byte) bool {
	if _, err := s.file.WriteAt(p, s.size.Load()); err != nil {
		s.err = fmt.Errorf("write the job's log: %w", err)
		return false
	}
	s.size.Add(int64(len(p)))
	return true
}

func (s *spool) appendEnd() {
	text, omitted := s.end.Text()
	if omitted > 0 {
		text = fmt.Sprintf("\n[%d bytes are left out here: a log keeps its first %d MiB and its last %d MiB]\n%s",
			omitted, MaxStart>>20, MaxEnd>>20, text)
	}
	s.append([]byte(text))
}

func (s *spool) chunk(offset int64) (string, error) {
	// One byte more shows whether the chunk would end inside a character.
	data := make([]byte, min(s.size.Load()-offset, MaxChunk+1))
	if _, err := s.file.ReadAt(data, offset); err != nil {
		return "", err
	}
	end := min(len(data), MaxChunk)
	for end < len(data) && end > MaxChunk-utf8.UTFMax && !utf8.RuneStart(data[end]) {
		end--
	}
	return string(data[:end]), nil
}
