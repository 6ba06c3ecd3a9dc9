package toolbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const (
	// keepTool is how long a downloaded binary outlasts its last job.
	keepTool = 30 * 24 * time.Hour
	// lockSuffix names a file that only a downloaded binary has beside it. It is touched at each use.
	lockSuffix = ".lock"
)

func (b *Box) noteUse(path string) {
	if filepath.Dir(path) == b.Dir {
		_ = os.Chtimes(path+lockSuffix, time.Time{}, time.Now())
	}
}

// Trim removes the downloads that are past their time, or with all set every one. A script
// may call any of them, so no job may be running. It keeps what could not be fetched again.
func (b *Box) Trim(all bool) error {
	if !b.Download {
		return nil
	}
	names, err := fs.Glob(os.DirFS(b.Dir), "*"+lockSuffix)
	for _, name := range names {
		lock := flock.New(filepath.Join(b.Dir, name))
		if held, _ := lock.TryLock(); held {
			if info, statErr := lock.Stat(); statErr == nil && (all || time.Since(info.ModTime()) > keepTool) {
				path := strings.TrimSuffix(lock.Path(), lockSuffix)
				err = errors.Join(err, os.RemoveAll(path), os.RemoveAll(path+".partial"))
			}
		}
		lock.Close()
	}
	return err
}
