package isolation

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// The bits of a mode that count for jobs.
const (
	othersRead  = 0o004
	othersWrite = 0o002
	othersEnter = 0o001
	onlyOwner   = 0o700
	passage     = 0o711
)

// CheckReach refuses a folder that jobs cannot enter, or a program that they cannot run.
func (s *Slots) CheckReach(ctx context.Context, path string) error {
	return s.users[0].Do(ctx, func(context.Context) error {
		_, err := walkDown(path, func(at string, info fs.FileInfo) error {
			need, how := fs.FileMode(othersEnter), "o+x"
			if !info.IsDir() {
				need, how = othersEnter|othersRead, "o+rx"
			}
			if info.Mode()&need != need {
				return fmt.Errorf("jobs cannot reach %s, since %s is closed to them: move it, or run `chmod %s %[2]s`", path, at, how)
			}
			return nil
		})
		return err
	})
}

// CheckGuarded refuses a path that a job could change or replace.
func (s *Slots) CheckGuarded(path string) error {
	refuse := func(at string) error {
		return fmt.Errorf("jobs could replace what is in %s, since they may write to %s: have only root write there", path, at)
	}
	last, err := walkDown(path, func(at string, info fs.FileInfo) error {
		if info.Mode()&(othersWrite|fs.ModeSticky) == othersWrite || slices.ContainsFunc(s.users, func(u *User) bool { return u.ID == owner(info) }) {
			return refuse(at)
		}
		return nil
	})
	if err == nil && last.Mode()&othersWrite != 0 {
		return refuse(path)
	}
	return err
}

// walkDown visits what lies on the way to path, and then on the way to where its links lead.
func walkDown(path string, visit func(at string, info fs.FileInfo) error) (last fs.FileInfo, err error) {
	target, _ := AsWorker(context.Background(), func(context.Context) (string, error) { return filepath.EvalSymlinks(path) })
	for _, way := range []string{path, target} { // Stat reports a path with no target
		at := "/"
		for name := range strings.SplitSeq(way, "/") {
			at = filepath.Join(at, name)
			if last, err = os.Stat(at); err != nil {
				return nil, err
			} else if err := visit(at, last); err != nil {
				return nil, err
			}
		}
	}
	return last, nil
}

// MakePassage lets jobs pass through one of Weft's folders, and not list it. If
// it was closed, so are its entries from now on, but for those that lead to open.
func MakePassage(dir string, open ...string) error {
	info, err := os.Stat(dir)
	if err != nil || info.Mode()&othersEnter != 0 {
		return err
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		leads := func(to string) bool { return strings.HasPrefix(to+"/", path+"/") }
		if info, statErr := entry.Info(); statErr == nil && entry.Type() != fs.ModeSymlink && !slices.ContainsFunc(open, leads) {
			err = errors.Join(err, os.Chmod(path, info.Mode()&onlyOwner))
		}
	}
	if err != nil {
		return err
	}
	return os.Chmod(dir, passage)
}
