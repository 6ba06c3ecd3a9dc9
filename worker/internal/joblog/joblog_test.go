package joblog_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/terraweft/weft/worker/internal/joblog"
)

// record returns what a log keeps of the writes.
func record(t *testing.T, publish joblog.Publish, write func(io.Writer)) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "log")
	log, err := joblog.Create(path, publish)
	if err != nil {
		t.Fatal(err)
	}
	write(log)
	if err := log.Close(); err != nil {
		t.Fatal(err)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestChunksAreWholeCharactersAndAddUpDespiteAFailure(t *testing.T) {
	var live strings.Builder
	calls := 0
	publish := func(_ context.Context, offset int64, text string) error {
		if calls++; calls == 2 {
			return errors.New("no NATS")
		}
		if offset != int64(live.Len()) || len(text) > joblog.MaxChunk || !utf8.ValidString(text) {
			t.Errorf("a bad chunk of %d bytes at %d", len(text), offset)
		}
		live.WriteString(text)
		return nil
	}
	text := strings.Repeat("日本語", 30_000)
	kept := record(t, publish, func(log io.Writer) {
		_, _ = io.WriteString(log, text[:1001])
		_, _ = io.WriteString(log, text[1001:]+"\xff!\xe6")
	})
	if want := text + "\uFFFD!\uFFFD"; kept != want || live.String() != want {
		t.Errorf("kept %d bytes and streamed %d, want %d", len(kept), live.Len(), len(want))
	}
}

func TestHugeLineKeepsItsEndsInLittleMemoryWhileTheStreamHangs(t *testing.T) {
	hang := func(ctx context.Context, _ int64, _ string) error {
		<-ctx.Done()
		return ctx.Err()
	}
	line := append(bytes.Repeat([]byte("é"), 25<<20), "the end\n"...)
	kept := record(t, hang, func(log io.Writer) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, _ = io.WriteString(log, "the start\n")
		if n, err := log.Write(line); n != len(line) || err != nil {
			t.Errorf("wrote %d bytes: %v", n, err)
		}
		runtime.GC()
		runtime.ReadMemStats(&after)
		if grown := int64(after.HeapAlloc) - int64(before.HeapAlloc); grown > 4*joblog.MaxEnd {
			t.Errorf("the log holds %d bytes in memory", grown)
		}
		runtime.KeepAlive(line)
	})
	if !strings.HasPrefix(kept, "the start\né") || !strings.HasSuffix(kept, "éthe end\n") || !strings.Contains(kept, "bytes are left out here") ||
		!utf8.ValidString(kept) || len(kept) > joblog.MaxStart+joblog.MaxEnd+200 {
		t.Errorf("kept %d bytes: %.20q ... %q", len(kept), kept, kept[len(kept)-20:])
	}
}
