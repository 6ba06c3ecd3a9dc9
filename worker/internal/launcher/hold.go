package launcher

import (
	"context"
	"fmt"
	"os"
	"syscall"
)

type holdKey struct{}

// Holding returns a context whose programs each keep a shared lock on the file
// until they end. So a later worker can tell that one has outlived this worker.
func Holding(ctx context.Context, file string) context.Context {
	return context.WithValue(ctx, holdKey{}, file)
}

// terms are an order, and what its context adds.
type terms struct {
	Order
	Guard
	UID  int    `json:"uid,omitempty"`  // 0 means the worker's own
	Busy string `json:"busy,omitempty"` // the user's
	Hold string `json:"hold,omitempty"`
}

// hold takes the locks until this process ends.
func (t terms) hold() error {
	for _, path := range []string{t.Busy, t.Hold, t.InUse} {
		if path == "" {
			continue
		}
		// Not an os.File, which the collector would close.
		fd, err := syscall.Open(path, os.O_WRONLY|os.O_CREATE|syscall.O_CLOEXEC, 0o600)
		if err == nil {
			err = syscall.Flock(fd, syscall.LOCK_SH)
		}
		if err == nil && t.Protected && path == t.Busy {
			_, err = syscall.Write(fd, []byte("apply\n"))
		}
		if err != nil {
			return fmt.Errorf("lock %s: %w", path, err)
		}
	}
	return nil
}
