package toolbox

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestOnlyUnusedDownloadsAreRemoved(t *testing.T) {
	box := &Box{Dir: t.TempDir(), Download: true}
	longAgo := time.Now().Add(-keepTool - time.Hour)
	for _, name := range []string{"unused", "unused.lock", "used", "used.lock", "installed-by-hand"} {
		path := filepath.Join(box.Dir, name)
		if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Chtimes(path, longAgo, longAgo)); err != nil {
			t.Fatal(err)
		}
	}
	box.noteUse(filepath.Join(box.Dir, "used"))
	if err := box.Trim(false); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]bool{"unused": false, "used": true, "installed-by-hand": true} {
		if _, err := os.Stat(filepath.Join(box.Dir, name)); (err == nil) != want {
			t.Errorf("looking for %s gives %v", name, err)
		}
	}
}
