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
