package worker

import (
	"context"
	"fmt"
	"strings"
	"syscall"
	"time"
)

const (
	tidyEvery = time.Hour
	// freeEvery is how often a worker that lacks room tries to make some.
	freeEvery = 5 * time.Second
)

// room is what a worker asks of its disks.
type room struct {
	dirs []string
	min  int64 // bytes; 0 is off
}

// shortage says which folder lacks room, or returns nil.
func (r room) shortage() error {
	for _, dir := range r.dirs {
		var disk syscall.Statfs_t
		if r.min == 0 || syscall.Statfs(dir, &disk) != nil { // a job makes a missing folder again
			continue
		}
		if free := disk.Bavail * uint64(disk.Bsize); free < uint64(r.min) {
			return fmt.Errorf("the disk of %s has %d MiB free, and --min-free-disk asks for %d MiB", dir, free>>20, r.min>>20)
		} else if disk.Files > 0 && disk.Ffree == 0 {
			return fmt.Errorf("the disk of %s has no free inode", dir)
		}
	}
	return nil
}

// keepHouse holds the worker's folders to their limits, and frees what it can while it lacks room.
func (w *Worker) keepHouse(ctx context.Context) {
	short := func() bool { return w.room.shortage() != nil }
	var tidied time.Time
	for out := false; ctx.Err() == nil; {
		if since := time.Since(tidied); since > tidyEvery || short() && (!out || since > freeEvery) {
			if err := w.runner.Tidy(ctx, short); err != nil && !out && ctx.Err() == nil {
				w.log.Warn("some old files were not removed", "error", err)
			}
			tidied = time.Now()
		}
		shortage := w.room.shortage()
		if shortage != nil && !out {
			w.log.Error("out of service until there is room on the disk", "reason", shortage)
		} else if shortage == nil && out {
			w.log.Info("in service again: there is room on the disk")
		}
		out = shortage != nil
		select {
		case <-ctx.Done():
		case <-time.After(pollEvery):
		}
	}
}

// diskIsFull goes by the words of ENOSPC and EDQUOT, since that is all that git or Terraform pass on.
func diskIsFull(err error) bool {
	text := strings.Join(strings.Fields(strings.ReplaceAll(strings.ToLower(err.Error()), "│", "")), " ")
	return strings.Contains(text, syscall.ENOSPC.Error()) || strings.Contains(text, syscall.EDQUOT.Error())
}
