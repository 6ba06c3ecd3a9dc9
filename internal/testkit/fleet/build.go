package fleet

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terraweft/weft/internal/testkit"
)

// Build compiles the weft program into a folder, and returns its path. Call it
// from a test, not from TestMain, so that a cached result depends on the sources.
func Build(dir string, flags ...string) (string, error) {
	return build("./cmd/weft", filepath.Join(dir, "weft"), flags...)
}

// BuildNATS is Build for nats-server, in the version that weft embeds.
func BuildNATS(dir string) (string, error) {
	return build("github.com/nats-io/nats-server/v2", filepath.Join(dir, "nats-server"))
}

func build(pkg, binary string, flags ...string) (string, error) {
	root, err := testkit.Root()
	if err != nil {
		return "", err
	}
	if err := noteSources(root); err != nil {
		return "", err
	}
	// Without debug information, linking takes half the time.
	cmd := exec.Command("go", slices.Concat([]string{"build", "-ldflags=-w", "-o", binary}, flags, []string{pkg})...)
	cmd.Dir, cmd.Env = root, append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build %s: %w\n%s", pkg, err, out)
	}
	return binary, nil
}

// noteSources lists every source folder. The test cache sees what this process
// opens but not what the compiler does, and would repeat an old program's result.
func noteSources(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		return err
	})
}
