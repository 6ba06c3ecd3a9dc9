package checkout

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// maxEntries limits the files and folders in a job's tree.
	maxEntries = 1_000_000
	// maxDepth limits how deep its folders nest.
	maxDepth = 128
	// maxClockTick is above the coarsest timestamps of any file system.
	maxClockTick = 3 * time.Second
)

// state tells whether a file was touched without reading it. Any write or
// change of mode moves ctime, which no process can set back.
type state struct {
	folder, empty bool
	inode         uint64
	size, ctime   int64
}

// snapshot has the state of each path in a tree.
type snapshot map[string]state

func scan(ctx context.Context, dir string) (snapshot, error) {
	found := snapshot{}
	if _, err := found.addFolder(ctx, unix.AT_FDCWD, dir, "."); err != nil {
		return nil, fmt.Errorf("list the files in %s: %w", dir, err)
	}
	return found, nil
}

// addFolder adds the content of a folder, and reports whether it has none. Each
// step starts from an open folder, so a link cannot lead the walk elsewhere.
func (s snapshot) addFolder(ctx context.Context, parent int, name, at string) (empty bool, err error) {
	if strings.Count(at, "/") >= maxDepth {
		return false, fmt.Errorf("folders nest deeper than the limit of %d at %.100q", maxDepth, at)
	}
	fd, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return false, fmt.Errorf("open %q: %w", at, err)
	}
	folder := os.NewFile(uintptr(fd), at)
	defer folder.Close()

	before := len(s)
	for ctx.Err() == nil {
		names, err := folder.Readdirnames(1024)
		if errors.Is(err, io.EOF) {
			return len(s) == before, nil
		} else if err != nil {
			return false, err
		}
		for _, name := range names {
			if err := s.add(ctx, fd, name, path.Join(at, name)); err != nil {
				return false, err
			}
		}
	}
	return false, context.Cause(ctx)
}

func (s snapshot) add(ctx context.Context, parent int, name, at string) error {
	if strings.EqualFold(name, ".git") {
		return nil
	}
	if len(s) >= maxEntries {
		return fmt.Errorf("there are more than the limit of %d", maxEntries)
	}
	var stat unix.Stat_t
	if err := unix.Fstatat(parent, name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return fmt.Errorf("stat %q: %w", at, err)
	}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG, unix.S_IFLNK:
		s[at] = state{inode: stat.Ino, size: stat.Size, ctime: stat.Ctim.Nano()}
	case unix.S_IFDIR:
		empty, err := s.addFolder(ctx, parent, name, at)
		if err != nil {
			return err
		}
		s[at] = state{folder: true, empty: empty}
	}
	return nil
}

// settle waits until the file system's clock, read by touching probe, is past
// every file of the snapshot. An edit within the same tick would go unseen.
func (s snapshot) settle(ctx context.Context, probe string) error {
	var newest int64
	for _, file := range s {
		newest = max(newest, file.ctime)
	}
	// If the clock was set back, later edits differ in ctime anyway.
	for start := time.Now(); time.Since(start) < maxClockTick && ctx.Err() == nil; time.Sleep(time.Millisecond) {
		var stat unix.Stat_t
		if err := errors.Join(os.Chmod(probe, 0o644), unix.Stat(probe, &stat)); err != nil {
			return err
		}
		if stat.Ctim.Nano() > newest {
			break
		}
	}
	return context.Cause(ctx)
}
