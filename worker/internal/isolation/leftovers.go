package isolation

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/gofrs/flock"
)

var errOrphan = errors.New("a job of an earlier worker is still running")

// clearUp readies a uid for the next job: nothing of the last one runs, or is left for it to read.
func (s *Slots) clearUp(u *User) error {
	busy, err := os.Stat(u.Busy)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	launchers := flock.New(u.Busy)
	defer launchers.Close()
	if free, err := launchers.TryLock(); err != nil {
		return err
	} else if !free {
		return errOrphan
	}
	if busy.Size() > 0 { // an apply may have outlived its launcher too
		if pids, err := u.processes(); err != nil || len(pids) > 0 {
			return errors.Join(errOrphan, err)
		}
	}
	if err := u.EndProcesses(); err != nil {
		return err
	}
	for _, parent := range s.config.Parents {
		err = errors.Join(err, u.takeBack(parent))
	}
	for _, dir := range slices.Compact([]string{os.TempDir(), "/tmp", "/var/tmp", "/dev/shm"}) {
		err = errors.Join(err, u.removeFrom(dir))
	}
	if err != nil {
		return fmt.Errorf("clear up after uid %d: %w", u.ID, err)
	}
	return os.Remove(u.Busy)
}

// takeBack closes the folders of a job that its worker did not see to the end.
// They stay, since an apply may have left a state there that it could not save.
func (u *User) takeBack(parent string) error {
	names, err := fs.Glob(os.DirFS(parent), "*/*")
	for _, name := range names {
		folder, openErr := os.OpenFile(filepath.Join(parent, name), os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
		if openErr != nil {
			continue // a file, or another job's that has just gone
		}
		if info, statErr := folder.Stat(); statErr == nil && owner(info) == u.ID {
			err = errors.Join(err, folder.Chown(0, 0), folder.Chmod(0o700))
		}
		folder.Close()
	}
	return err
}

// removeFrom removes what the user has made in a folder that all may write to.
func (u *User) removeFrom(dir string) (err error) {
	entries, _ := os.ReadDir(dir) // not every host has each
	for _, entry := range entries {
		if info, statErr := entry.Info(); statErr == nil && owner(info) == u.ID {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}
