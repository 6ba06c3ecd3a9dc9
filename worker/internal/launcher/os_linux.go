package launcher

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

// Path is the launcher's program: this very binary, even after an upgrade has replaced its file.
func Path() (string, error) { return "/proc/self/exe", nil }

func ownGroup(dieWithParent bool) *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{Setpgid: true}
	if dieWithParent {
		attributes.Pdeathsig = syscall.SIGKILL
	}
	return attributes
}

// becomeSupervisor adopts the program's orphans, so as to wait for them. It also
// replaces the SIGKILL that the worker's death would bring: with an orderly
// stop, or for a protected program with nothing.
func becomeSupervisor(protected bool) error {
	onWorkersDeath := uintptr(syscall.SIGINT)
	if protected {
		onWorkersDeath = 0
	}
	return errors.Join(
		unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0),
		unix.Prctl(unix.PR_SET_PDEATHSIG, onWorkersDeath, 0, 0, 0),
	)
}
