//go:build !linux

package isolation

import (
	"errors"
	"os"
	"syscall"
)

var errNotLinux = errors.New("jobs can be isolated only on Linux")

func checkSystem() error { return errNotLinux }

func hideMemory() error { return nil }

func becomeUser(int) (restore func() error, err error) { return nil, errNotLinux }

func openOutsideProc(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}
