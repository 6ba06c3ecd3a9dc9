package joblog_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/terraweft/weft/worker/internal/joblog"
)

func TestSecretsAreMaskedWhereverWritesSplitThem(t *testing.T) {
	const text, want = "a token-longer, a token, tokenabab abatok", "a <redacted>, a <redacted>, <redacted><redacted> abatok"
	for _, size := range []int{1, 4, 7, len(text)} {
		path := filepath.Join(t.TempDir(), "log")
		log, err := joblog.Create(path, func(context.Context, int64, string) error { return nil }, "token", "token-longer", "abab")
		if err != nil {
			t.Fatal(err)
		}
		for piece := range slices.Chunk([]byte(text), size) {
			_, _ = log.Write(piece)
		}
		if err := log.Close(); err != nil {
			t.Fatal(err)
		}
		if got, err := os.ReadFile(path); err != nil || string(got) != want {
			t.Errorf("in writes of %d bytes, the log is %q (%v)", size, got, err)
		}
	}
}

func TestSecretsAreMaskedAsTheyCome(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	log, err := joblog.Create(path, func(context.Context, int64, string) error { return nil })
	if err != nil {
		t.Fatal(err)
	}
	_, _ = log.Write([]byte("early "))
	log.Mask().Add("{\r\n  line one\r\n  line two\r\n}\r\n", `a"b<c`, "1")
	for piece := range slices.Chunk([]byte(`line two { "a\"b<c" "a\"b\u003cc" 1`), 3) {
		_, _ = log.Write(piece)
	}
	if err := log.Close(); err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile(path); err != nil || string(got) != `early <redacted> { "<redacted>" "<redacted>" 1` {
		t.Errorf("the log is %q (%v)", got, err)
	}
}
