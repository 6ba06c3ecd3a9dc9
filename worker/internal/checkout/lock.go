package checkout

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// lockPoll is how often a waiter tries again: a blocking flock cannot be cancelled.
const lockPoll = 20 * time.Millisecond

var errLocked = errors.New("locked")

// fileLock excludes other goroutines and processes, and ends with its holder.
// Its file exists only while it is held, so lock files do not pile up.
type fileLock struct{ file *os.File }

func lock(ctx context.Context, path string) (*fileLock, error) {
	for {
		held, err := tryLock(path)
		if !errors.Is(err, errLocked) {
			return held, err
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("wait for %s: %w", path, context.Cause(ctx))
		case <-time.After(lockPoll):
		}
	}
}

func tryLock(path string) (*fileLock, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	held := &fileLock{file}
	err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if err == nil && held.current() {
		return held, nil
	}
	file.Close()
	if err == nil || errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, errLocked
	}
	return nil, fmt.Errorf("lock %s: %w", path, err)
}

// current reports whether the path still leads to the file that was opened.
func (l *fileLock) current() bool {
	opened, err := l.file.Stat()
	if err != nil {
		return false
	}
	named, err := os.Stat(l.file.Name())
	return err == nil && os.SameFile(opened, named)
}

func (l *fileLock) unlock() {
	if l.current() {
		os.Remove(l.file.Name())
	}
	l.file.Close()
}
